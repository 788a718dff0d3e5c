"""The evaluation scans as arrays, and the table format that every benchmark prints."""

import argparse
from pathlib import Path

import nibabel as nib
import numpy as np


def data_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="folder of evaluation scans (docs/benchmarks.md)")
    return parser


def load(path):
    """A scan as the pipelines see it: float32 in RAS order, and its voxel size in mm."""
    image = nib.as_closest_canonical(nib.load(path))
    spacing = tuple(float(size) for size in image.header.get_zooms()[:3])
    return np.ascontiguousarray(image.get_fdata(dtype=np.float32)), spacing


def markdown(header, rows):
    def line(cells):
        texts = (f"{cell:.3f}" if isinstance(cell, float | np.floating) else cell for cell in cells)
        return "| " + " | ".join(map(str, texts)) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def write_section(page, name, text):
    """Replace what stands between ``<!-- name -->`` and ``<!-- end -->`` in a page of docs/."""
    path = Path(__file__).parents[1] / "docs" / page
    before, marker, rest = path.read_text().partition(f"<!-- {name} -->\n")
    path.write_text(f"{before}{marker}{text}\n{rest[rest.index('<!-- end -->') :]}")
    print(f"{name}\n{text}\n", flush=True)
