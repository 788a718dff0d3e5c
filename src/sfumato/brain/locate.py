"""Where the brain is: in the given mask, in what stripping left, or inside the skull."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sfumato.errors import InputError


@dataclass(frozen=True)
class Brain:
    """A brain mask, its source ("given", "stripped" or "extracted") and doubts about it."""

    mask: np.ndarray
    source: str
    doubts: tuple[str, ...]


def locate_brain(
    image: np.ndarray,
    spacing: tuple[float, float, float],
    mask: np.ndarray | None = None,
    contrast: str | None = None,
) -> Brain:
    """Find the voxels to segment."""
    finite = np.isfinite(image)
    source = "stripped" if mask is None else "given"
    if mask is None:
        tissue = finite & (image != image[0, 0, 0])
        parts, _ = ndimage.label(~tissue)
        mask = tissue | (parts != parts[0, 0, 0])
        extent = [step for step, size in zip(spacing, image.shape, strict=True) if size > 1]
        if mask.sum() * np.prod(extent) > (2.6e6 if len(extent) == 3 else 2.4e4):
            raise InputError("The scan has a skull; pass a brain mask with --mask.")
    lost = np.count_nonzero(mask & ~finite)
    mask = mask & finite
    if not mask.any():
        raise InputError("The brain mask is empty; check the scan and --mask.")
    if np.ptp(image[mask]) == 0:
        raise InputError("The scan is constant inside the brain mask; check the scan and --mask.")
    doubts = (f"{lost} voxels in the brain are not finite and were left out.",) if lost else ()
    return Brain(mask, source, doubts)
