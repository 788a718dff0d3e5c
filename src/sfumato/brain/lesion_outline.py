"""The lesion's outline: two clusters in the seeds' surroundings, then the shape of a mass."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sfumato.brain.lesion_contrast import STEP_MM
from sfumato.brain.lesion_seeds import Seeds
from sfumato.brain.morphology import dilate, erode, spread
from sfumato.brain.resampling import smooth_within
from sfumato.engine.grid import bounding_box
from sfumato.engine.loop import Run
from sfumato.methods import Method

_REACH_MM = 20.0
_CEILING = 1.6
_POWER = 0.5
_NEARBY_MM = 8.0
_LOCAL = 0.5
_NECK_MM = 3.0
_GROW = 1
_CLOSE_MM = 3.0
_FLOOR = 0.0


@dataclass(frozen=True)
class Outline:
    membership: np.ndarray
    ceiling: np.ndarray
    run: Run


def outline_lesion(excess: np.ndarray, brain: np.ndarray, seeds: Seeds, method: Method) -> Outline:
    region = dilate(seeds.mask, _REACH_MM / STEP_MM) & brain
    box = bounding_box(region)
    region, inside, seed, thick = region[box], brain[box], seeds.mask[box], seeds.brightness[box]
    top = np.quantile(thick[seed], 0.9)
    nearby = ndimage.maximum_filter(thick, 2 * round(_NEARBY_MM / STEP_MM) + 1)
    nearby = np.maximum(ndimage.gaussian_filter(nearby, 2), min(3, top))
    ceiling = np.ones(brain.shape, np.float32)
    ceiling[box] = _CEILING * (top ** (1 - _LOCAL) * nearby**_LOCAL) ** _POWER
    windowed = (excess[box] / ceiling[box]).clip(_FLOOR, 1)
    classes = method.segment(windowed, 2, region, (STEP_MM,) * 3, start=(0.1, 0.9))
    bright = classes.memberships[..., 1]
    lesion = _mass(bright >= 0.5, seed, inside)
    membership = np.zeros(brain.shape, np.float32)
    agrees = lesion == (bright >= 0.5)
    membership[box] = np.where(agrees, bright, 0.75 * lesion) * dilate(lesion, 1.8)
    return Outline(membership, ceiling, classes.run)


def _mass(bright: np.ndarray, seeds: np.ndarray, brain: np.ndarray) -> np.ndarray:
    neck = _NECK_MM / STEP_MM
    parts, _ = ndimage.label(dilate(erode(bright, neck), neck) | (bright & seeds))
    lesion = np.isin(parts, np.unique(parts[seeds & bright]))
    lesion = _enclosed_in_planes(spread(lesion, bright, _GROW))
    lesion |= smooth_within(lesion, brain, _CLOSE_MM / STEP_MM) > 0.5
    return _enclosed_in_planes(lesion) & brain


def _enclosed_in_planes(mask: np.ndarray) -> np.ndarray:
    """Add what the mask surrounds in any slice; a dark core is seldom sealed on all sides."""
    filled = mask.copy()
    outside = np.pad(~mask, 1, constant_values=True)
    for axis in range(3):
        if 1 in np.delete(mask.shape, axis):
            continue
        in_plane = ndimage.generate_binary_structure(3, 1)
        np.moveaxis(in_plane, axis, 0)[::2] = False
        parts, _ = ndimage.label(outside, in_plane)
        corners = tuple(slice(None) if other == axis else slice(1) for other in range(3))
        filled |= (parts != parts[corners])[1:-1, 1:-1, 1:-1]
    return filled
