"""Spatial fuzzy c-means."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sfumato.engine.grid import Grid
from sfumato.engine.histogram import Histogram
from sfumato.engine.loop import Step, alternate
from sfumato.engine.maps import largest_change, normalise, weighted_means
from sfumato.methods.base import Partition
from sfumato.methods.spatial import Grey, SpatialMethod


def vote(grid: Grid, maps: np.ndarray, own: float, neighbours: float) -> np.ndarray:
    """Memberships ~ own membership ** `own` times its window mean ** `neighbours`, in place."""
    for row in maps:
        support = grid.box_mean(row)
        row **= own
        row *= support**neighbours
    normalise(maps)
    return maps


@dataclass(frozen=True, kw_only=True)
class SFCM(SpatialMethod):
    """Spatial FCM (Chuang and others 2006): FCM's memberships, reweighted by their neighbours'.

    Parameters
    ----------
    p, q : float
        Exponents of the voxel's own membership and of its window's.
    radius : int
        Of the window, in voxels of the finest axis.
    """

    name = "sfcm"

    p: float = 1.0
    q: float = 1.0
    radius: int = 2
    max_iter: int = 100
    tol: float = 1e-3

    def _partition(
        self, grid: Grid, values: np.ndarray, n_classes: int, start: ArrayLike | None
    ) -> Partition:
        grey, histogram = Grey(values), Histogram.of(values)

        def centers_of(maps: np.ndarray) -> np.ndarray:
            return weighted_means(maps, self.m, grey.values[None])[:, 0]

        def voted(centers: np.ndarray) -> np.ndarray:
            return vote(grid, self._fcm_maps(histogram, centers), self.p, self.q)

        def advance(previous: np.ndarray) -> Step[np.ndarray]:
            maps = voted(grey.unscaled(centers_of(previous)))
            return Step(maps, np.nan, largest_change(previous, maps))

        first = self._first_centers(histogram, n_classes, start)
        maps, run = alternate(advance, voted(first), self.max_iter, self.tol)
        return self._finish(grey, maps, centers_of(maps), run)
