"""DICOM series. pydicom sorts and checks the files; dcm2niix, which knows the vendors, converts.

Left to itself, dcm2niix trusts instance numbers, and drops or invents slices with only a log line.
"""

import re
import shutil
import subprocess
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dcm2niix
import numpy as np
import pydicom
from nibabel.spatialimages import SpatialImage
from pydicom.errors import InvalidDicomError

from sfumato.errors import InputError
from sfumato.files.formats import check_size, companions, open_image

_TAGS: Any = [
    *("SOPInstanceUID", "SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "ImageType"),
    *("EchoNumbers", "InstanceNumber", "Rows", "Columns", "NumberOfFrames"),
    *("ImagePositionPatient", "ImageOrientationPatient"),
]
_MOST_FILES = 100_000
_SPACING_TOLERANCE = 0.1
_GAPS = re.compile(r"slices skipped|interslice distance varies", re.IGNORECASE)

# pydicom warns of every small breach of the standard, and quotes the field.
warnings.filterwarnings("ignore", module="pydicom")


def open_dicom(path: Path, series: str | None) -> SpatialImage:
    """The one series in a folder or file, or the chosen one. Only its voxels and grid are kept."""
    with TemporaryDirectory() as temporary:
        slices = _in_spatial_order(path, _choose(path, _series_in(path), series))
        check_size(str(path), _shape(slices))
        folder = Path(temporary)
        _stage(slices, folder / "in")
        # "-g i" ignores the user's saved defaults.
        options = [
            "-g",
            "i",
            "-b",
            "n",
            "-z",
            "n",
            "-f",
            "scan",
            "-o",
            temporary,
            str(folder / "in"),
        ]
        done = subprocess.run(
            [dcm2niix.bin, *options], capture_output=True, text=True, errors="replace"
        )
        if _GAPS.search(done.stdout + done.stderr):
            raise _uneven(path)
        converted = list(folder.glob("*.nii"))
        if done.returncode or len(converted) != 1:
            raise InputError(f"{path} is cut off or not one volume; export the series again")
        image = open_image(converted[0])
        check_size(str(path), image.shape)
        if (*image.shape, 1)[2] < len(slices):
            raise _uneven(path)
        return type(image)(np.asanyarray(image.dataobj), image.affine, image.header)


def _uneven(path: Path) -> InputError:
    return InputError(f"{path} has missing or unevenly spaced slices; export the series again")


def _series_in(path: Path) -> dict[str, list[pydicom.FileDataset]]:
    """Headers by series number; echoes and parts that share one become 5, 5.2, 5.3 and so on."""
    files = companions(path)
    if len(files) > _MOST_FILES:
        raise InputError(f"{path} holds over {_MOST_FILES:,} files; pass one series' folder")
    groups: dict[tuple[Any, ...], dict[str, pydicom.FileDataset]] = defaultdict(dict)
    for file in files:
        try:
            header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=_TAGS)
        except InvalidDicomError:
            continue
        if "Rows" in header:
            kind = (
                str(header.get(tag)) for tag in ("SeriesInstanceUID", "EchoNumbers", "ImageType")
            )
            key = (int(header.get("SeriesNumber") or 0), *kind)
            groups[key][header.get("SOPInstanceUID", str(file))] = header  # a copy counts once
    named, seen = {}, Counter[int]()
    for (number, *_), headers in sorted(groups.items()):
        seen[number] += 1
        named[f"{number}.{seen[number]}".removesuffix(".1")] = list(headers.values())
    return named


def _shape(slices: list[pydicom.FileDataset]) -> tuple[int, ...]:
    frames = sum(int(header.get("NumberOfFrames") or 1) for header in slices)
    return slices[0].Columns, slices[0].Rows, frames


def _choose(
    path: Path, found: dict[str, list[pydicom.FileDataset]], series: str | None
) -> list[pydicom.FileDataset]:
    if not found:
        raise InputError(f"{path} holds no readable DICOM image; pass a scan or a series' folder")
    if series is None and len(found) == 1:
        (series,) = found
    if series is None or series not in found:
        listing = "; ".join(
            f"{name} ({slices[0].get('SeriesDescription', 'unnamed')}, {_shape(slices)[2]} images)"
            for name, slices in found.items()
        )
        raise InputError(f"{path} holds these series: {listing}. Choose one with --series")
    return found[series]


def _in_spatial_order(path: Path, slices: list[pydicom.FileDataset]) -> list[pydicom.FileDataset]:
    tags = ("ImagePositionPatient", "ImageOrientationPatient")
    if len(slices) == 1 or not all(header.get(tag) for header in slices for tag in tags):
        return slices  # multi-frame files keep positions for each frame, which dcm2niix checks
    positions, axes = (np.array([header[tag].value for header in slices], float) for tag in tags)
    heights = positions @ np.cross(axes[0, :3], axes[0, 3:])
    steps = np.diff(np.sort(heights))
    if np.ptp(axes, axis=0).max() > 0.01 or steps.min() < 1e-3:
        raise InputError(f"{path} holds several volumes in one series; export a single one")
    if np.ptp(steps) > _SPACING_TOLERANCE * steps.min():
        raise _uneven(path)
    return [slices[index] for index in np.argsort(heights)]


def _stage(slices: list[pydicom.FileDataset], folder: Path) -> None:
    """Copy the series, renumbering its instances if they are not in spatial order."""
    folder.mkdir()
    steps = np.diff([int(header.get("InstanceNumber") or 0) for header in slices])
    for number, header in enumerate(slices, 1):
        if (steps > 0).all() or (steps < 0).all():
            shutil.copyfile(str(header.filename), folder / f"{number}.dcm")
        else:
            whole = pydicom.dcmread(str(header.filename))
            whole.InstanceNumber = number
            whole.save_as(folder / f"{number}.dcm")
