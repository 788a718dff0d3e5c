"""DICOM series, through dcm2niix."""

import json
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage

from sfumato.errors import InputError, missing_extra
from sfumato.files.formats import MOST_VOXELS, companions, extension, open_image

_MOST_BYTES = 16 * MOST_VOXELS
# dcm2niix converts a series with gaps all the same, and says so only in its log.
_GAPS = re.compile(r"missing images|slices? (is |are )?missing|interslice distance varies", re.I)


def is_dicom(path: Path) -> bool:
    if path.is_dir() or extension(path) in (".dcm", ".ima"):
        return True
    with path.open("rb") as stream:
        return stream.read(132)[128:] == b"DICM"


def _convert(path: Path, folder: Path, *options: str) -> str:
    try:
        import dcm2niix
    except ImportError:
        raise missing_extra(f"reading DICOM from {path}", "dicom") from None

    # "-g i" ignores the user's saved defaults. Files are named by series, never by patient.
    fixed = [
        "-g",
        "i",
        "-b",
        "y",
        "-ba",
        "y",
        "-z",
        "n",
        "-f",
        "%s",
        "-s",
        "n" if path.is_dir() else "y",
    ]
    command = [dcm2niix.bin, *fixed, *options, "-o", folder, path.resolve()]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return done.stdout + done.stderr


def _describe(sidecar: Path) -> str:
    description = json.loads(sidecar.read_bytes().decode(errors="replace"), strict=False)
    shape = "x".join(map(str, nib.load(sidecar.with_suffix(".nii")).shape))  # type: ignore[attr-defined]
    return f"{sidecar.stem} ({description.get('SeriesDescription', 'unnamed')}, {shape})"


def open_dicom(path: Path, series: str | None) -> SpatialImage:
    """The one series in a folder or file, or the chosen one. Only its voxels and grid are kept."""
    if sum(file.stat().st_size for file in companions(path)) > _MOST_BYTES:
        raise InputError(f"{path} holds over {_MOST_BYTES // 10**9} GB; pass one series' folder")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        log = _convert(path, folder)
        found = {s.stem: s for s in sorted(folder.glob("*.json")) if s.with_suffix(".nii").exists()}
        if not found:
            raise InputError(
                f"{path} holds no readable DICOM image; pass a scan's file or series folder"
            )
        if series is None and len(found) == 1:
            (series,) = found
        if series not in found:
            listing = "; ".join(map(_describe, found.values()))
            raise InputError(f"{path} holds these series: {listing}. Choose one with --series")
        # A series' warnings come just before the line that announces its file.
        sections = re.split(r"^Convert \d+ DICOM as (.*) \(.*$", log, flags=re.M)
        own = (
            text
            for text, name in zip(sections[::2], sections[1::2], strict=False)
            if Path(name).name == series
        )
        if any(map(_GAPS.search, own)) or any(folder.glob(f"{series}_Eq*")):
            raise InputError(
                f"{path} has missing or unevenly spaced slices; export the series again"
            )
        image = open_image(found[series].with_suffix(".nii"))
        return type(image)(np.asanyarray(image.dataobj), image.affine, image.header)
