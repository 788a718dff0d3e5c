"""An evenly spaced sample of the brain's voxels, on which every global quantity is fitted."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from sfumato.brain.morphology import fill_holes

_POINTS = 40_000


class Lattice:
    """About 40,000 voxels of a mask, on a regular grid of nearly equal steps in mm."""

    def __init__(self, mask: np.ndarray, spacing: tuple[float, ...]) -> None:
        self.mask = mask
        self.spacing = np.asarray(spacing, float)
        self.axes = np.flatnonzero(np.array(mask.shape) > 1)
        share = np.count_nonzero(mask) * self.spacing[self.axes].prod() / _POINTS
        step_mm = share ** (1 / max(len(self.axes), 1))
        self.steps = np.rint(step_mm / self.spacing).clip(1).astype(int)
        self.indices = [
            np.arange((size - 1) % step // 2, size, step)
            for size, step in zip(mask.shape, self.steps, strict=True)
        ]
        self.inside = mask[np.ix_(*self.indices)]
        self._flat = np.ravel_multi_index(np.ix_(*self.indices), mask.shape)[self.inside]

    def take(self, volume: np.ndarray) -> np.ndarray:
        """A volume's values at the points, as float64."""
        return volume.reshape(-1)[self._flat].astype(float)

    def place(self, values: np.ndarray) -> np.ndarray:
        """The points' values on the coarse grid, with 0 between them."""
        coarse = np.zeros(self.inside.shape)
        coarse[self.inside] = values
        return coarse

    def roughness(self, volume: np.ndarray) -> np.ndarray:
        """The root mean square difference from each point to the voxels that share a face."""
        own = self.take(volume)
        total, count = np.zeros_like(own), np.zeros_like(own)
        position = np.unravel_index(self._flat, self.mask.shape)
        for axis in self.axes:
            # A thick slice's neighbour lies far off and says less about the voxel itself.
            nearness = self.spacing[self.axes].min() / self.spacing[axis]
            for step in (-1, 1):
                moved = (*position[:axis], position[axis] + step, *position[axis + 1 :])
                neighbour = np.ravel_multi_index(moved, self.mask.shape, mode="clip")
                weight = nearness**2 * (
                    self.mask.reshape(-1)[neighbour] & (neighbour != self._flat)
                )
                total += weight * (volume.reshape(-1)[neighbour] - own) ** 2
                count += weight
        return np.sqrt(np.divide(total, count, out=np.ones_like(own), where=count > 0))

    @cached_property
    def depth(self) -> np.ndarray:
        """Each point's distance in mm from the brain's surface. A cut face is not surface."""
        solid = fill_holes(self.inside)
        if solid.all():
            return np.zeros(len(self._flat))
        return ndimage.distance_transform_edt(solid, self.steps * self.spacing)[self.inside]


def flatness(roughness: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
    """Weights that fall from 1 to 1/4 at the median roughness. Flat voxels hold one tissue."""
    usual = np.median(roughness) if among is None else weighted_median(roughness, among)
    return (1 + (roughness / (usual + 1e-4)) ** 2) ** -2


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights + 1e-12, method="inverted_cdf"))
