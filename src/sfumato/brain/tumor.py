"""The whole tumor, oedema included, from a FLAIR scan."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sfumato.brain.foci import Focus, measure_foci
from sfumato.brain.lesion_contrast import STEP_MM, measure_contrast
from sfumato.brain.lesion_outline import outline_lesion
from sfumato.brain.lesion_seeds import find_seeds
from sfumato.brain.resampling import CubicGrid
from sfumato.engine.grid import Grid, bounding_box
from sfumato.engine.loop import Run
from sfumato.methods import Method

__all__ = ["Focus", "TumorMaps", "find_tumor"]

_SWITCH = 0.0
_GAIN = 1.0


@dataclass(frozen=True)
class TumorMaps:
    mask: np.ndarray
    membership: np.ndarray
    foci: tuple[Focus, ...]
    run: Run | None
    details: dict[str, Any]
    doubts: tuple[str, ...]
    _make_bias_field: Callable[[], np.ndarray] = field(repr=False)

    @cached_property
    def bias_field(self) -> np.ndarray:
        return self._make_bias_field()

    @cached_property
    def hesitation(self) -> np.ndarray:
        return 1 - np.abs(2 * self.membership - 1)


def find_tumor(
    flair: np.ndarray,
    spacing: tuple[float, float, float],
    mask: np.ndarray,
    method: Method,
    *,
    others: Mapping[str, np.ndarray] | None = None,
    point: tuple[int, int, int] | None = None,
    plain: bool = False,
) -> TumorMaps:
    membership = np.zeros(flair.shape, np.float32)
    if plain:
        classes = method.segment(flair, 4, mask, spacing)
        found = classes.labels == 4
        ones = lambda: np.ones(flair.shape, np.float32)  # noqa: E731
        membership = np.where(
            found, classes.memberships[..., 3].clip(0.5), classes.memberships[..., 3].clip(0, 0.499)
        )
        return TumorMaps(found, membership, measure_foci(found, spacing), classes.run, {}, (), ones)
    box = bounding_box(mask)
    inside = mask[box]
    voxels = Grid(inside, spacing)
    values = voxels.take(flair[box]).clip(0)
    median = voxels.median(values)
    image = voxels.place(
        np.where(np.abs(values - median) > _SWITCH * np.median(median[::7]), median, values)
    )
    cubes = CubicGrid(inside.shape, spacing, STEP_MM)
    cover = cubes.from_scan(inside)
    brain = cover >= 0.5
    coarse = cubes.from_scan(image) / np.maximum(cover, 0.5) * brain
    contrast = measure_contrast(coarse, brain)
    whole = tuple(
        slice(-part.start, size - part.start) for part, size in zip(box, flair.shape, strict=True)
    )

    def bias_field() -> np.ndarray:
        return cubes.to_scan(contrast.baseline / contrast.baseline[brain].mean(), whole)

    seeds = find_seeds(contrast, point)
    if not seeds.mask.any():
        return TumorMaps(membership > 0, membership, (), None, {}, (), bias_field)
    outline = outline_lesion(contrast.excess, brain, seeds, method)
    window = cubes.scan_window(bounding_box(outline.membership > 0))
    weight = np.maximum(cubes.to_scan(brain, window), 1e-6)
    rough = cubes.to_scan(outline.membership, window) / weight
    excess = (image[window] / cubes.to_scan(contrast.baseline, window) - 1) / contrast.spread
    detail = (excess / cubes.to_scan(outline.ceiling, window)).clip(0, 1)
    detail -= cubes.to_scan((contrast.excess / outline.ceiling).clip(0, 1), window) / weight
    fine = (rough + _GAIN * detail * 4 * rough * (1 - rough)).clip(0, 1) * inside[window]
    membership[box][window] = fine
    origin = tuple(a.start + b.start for a, b in zip(box, window, strict=True))
    foci = measure_foci(fine >= 0.5, spacing, origin)
    return TumorMaps(membership >= 0.5, membership, foci, outline.run, {}, (), bias_field)
