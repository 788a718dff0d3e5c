"""Every supported kind of image file, opened as a nibabel image."""

import glob
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from PIL import Image, ImageOps, ImageSequence
from zlib_ng import gzip_ng, zlib_ng

from sfumato.errors import InputError, missing_extra, one_line

MOST_VOXELS = 500_000_000
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_ITK = (".mha", ".mhd", ".nrrd", ".nhdr")
_NIBABEL = (".nii", ".hdr", ".img", ".mgz", ".mgh")
EXTENSIONS = (*_NIBABEL, *_ITK, *_PICTURES, ".dcm")
_PAIRED = (".hdr", ".img", ".mat")
_DATA_FILE = re.compile(r"^(?:ElementDataFile\s*=|data ?file:)(.*)$", re.MULTILINE)
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
# JPEG's rounding leaves the channels of a grey picture a few levels apart.
_GREY_TOLERANCE = 8
_DAMAGE: Any = (
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError, zlib.error, zlib_ng.error),
    *(ImageFileError, HeaderDataError, Image.DecompressionBombError),
)


def check_size(name: str, shape: tuple[int, ...]) -> None:
    """Refuse, from the header alone, what is too large or is not one 2-D or 3-D image."""
    if len(shape) < 2 or min(shape) < 1 or math.prod(shape[3:]) > 1:
        raise InputError(
            f"{name} has shape {shape}, not one 2-D or 3-D image; pick a single volume"
        )
    if math.prod(shape) > MOST_VOXELS:
        raise InputError(
            f"{name} has shape {shape}, over the limit of {MOST_VOXELS:,} voxels; "
            "crop or resample it"
        )


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the many ways in which a damaged file fails into one message."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or name} does not exist; check the path") from error
    except PermissionError as error:
        raise InputError(f"{name} may not be read; check its permissions") from error
    except _DAMAGE as error:
        cause = one_line(error).replace(name, Path(name).name)
        raise InputError(
            f"{name} is cut off, damaged or not an image ({cause}); copy or export it again"
        ) from error


def extension(path: Path) -> str:
    """The format's extension in lower case, looking through a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_dicom(path: Path) -> bool:
    if path.is_dir() or extension(path) in (".dcm", ".ima"):
        return True
    with path.open("rb") as stream:
        return extension(path) not in EXTENSIONS and stream.read(132)[128:] == b"DICM"


def companions(path: Path) -> list[Path]:
    """All the files that make up an input: a folder's DICOM files, or a header and its voxels."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file() and is_dicom(file))
    if extension(path) in (".mhd", ".nhdr"):
        named = _DATA_FILE.findall(path.read_text(errors="replace"))
        return [path, *(file for name in named if (file := path.parent / name.strip()).is_file())]
    if extension(path) in _PAIRED:
        namesakes = path.parent.glob(f"{glob.escape(Path(path.name.removesuffix('.gz')).stem)}.*")
        return sorted({path, *(file for file in namesakes if extension(file) in _PAIRED)})
    return [path]


def open_image(path: Path) -> SpatialImage:
    kind = extension(path)
    if kind in _PICTURES:
        return _open_picture(path)
    if kind in _ITK:
        return _open_itk(path)
    if kind not in _NIBABEL:
        raise InputError(
            f"{path} is of no known type; use a DICOM folder or {', '.join(EXTENSIONS)}"
        )
    image = nib.load(path, mmap=False)
    assert isinstance(image, SpatialImage)
    check_size(str(path), tuple(map(int, image.shape)))
    check_gzip(path)
    return image


def check_gzip(path: Path) -> None:
    """Read to the checksum. nibabel stops short of it, and so would accept damaged voxels."""
    if path.suffix.lower() in (".gz", ".mgz"):
        with gzip_ng.open(path) as stream:
            stream.seek(16 * MOST_VOXELS)


def _open_picture(path: Path) -> SpatialImage:
    with Image.open(path) as picture:
        check_size(str(path), (*picture.size, getattr(picture, "n_frames", 1)))
        pages = [
            _grey(path, ImageOps.exif_transpose(page)) for page in ImageSequence.Iterator(picture)
        ]
    # Columns first, and rows running down, as ITK-based viewers read pictures.
    data = pages[0].T if len(pages) == 1 else np.stack(pages).T
    image = nib.Nifti1Image(data, _LPS_TO_RAS)
    image.extra["nominal_geometry"] = True
    return image


def _grey(path: Path, page: Image.Image) -> np.ndarray:
    if page.mode[0] in "IF":
        return np.asarray(page)
    colours = np.asarray(page.convert("RGB"))
    if np.ptp(colours, axis=2).max() > _GREY_TOLERANCE:
        raise InputError(
            f"{path} is in colour; save the grey slice, without overlays or colour maps"
        )
    return np.asarray(page.convert("L"))


def _open_itk(path: Path) -> SpatialImage:
    try:
        import SimpleITK as sitk
    except ImportError:
        raise missing_extra(f"reading {path}", "itk") from None

    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO" if extension(path).startswith(".m") else "NrrdImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    check_size(str(path), (*size, *[1] * (3 - len(size)), components) if components > 1 else size)
    n, spatial = len(size), min(len(size), 3)
    axes = np.reshape(reader.GetDirection(), (n, n)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:spatial, :spatial] = axes[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]
    data = sitk.GetArrayFromImage(reader.Execute()).T
    return nib.Nifti1Image(data, _LPS_TO_RAS @ affine, dtype=data.dtype)
