"""Intuitionistic fuzzy c-means with membership transfer and a similarity measure."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sfumato.engine.grid import Grid
from sfumato.engine.histogram import Histogram
from sfumato.engine.loop import Step, alternate
from sfumato.engine.maps import largest_change, weighted_means
from sfumato.engine.rules import hesitation_entropy
from sfumato.engine.similarity import adaptive_scales, hesitant_memberships, similarity_log_costs
from sfumato.engine.transfer import GuidedFilter, transfer
from sfumato.methods.base import Partition
from sfumato.methods.spatial import Grey, SpatialMethod


@dataclass(frozen=True, kw_only=True)
class IFCMMS(SpatialMethod):
    """IFCM-MS, in 2-D and 3-D. docs/methods.md lists where and why it departs from the print.

    Parameters
    ----------
    hesitation, similarity, transfer : bool
        The three parts, for the paper's ablation. With none of them the method is FCM.
    alpha : float
        Yager's exponent for the hesitation.
    radius, epsilon, subsample
        The guided filter's radius in voxels of the finest axis, its regulariser and its ratio s.
    """

    name = "ifcm-ms"

    hesitation: bool = True
    similarity: bool = True
    transfer: bool = True
    alpha: float = 0.85
    radius: int = 1
    epsilon: float = 1e-3
    subsample: int = 1
    max_iter: int = 100
    tol: float = 1e-3

    def _partition(
        self, grid: Grid, values: np.ndarray, n_classes: int, start: ArrayLike | None
    ) -> Partition:
        grey = Grey(values)
        features = (
            np.vstack([grey.values, grid.positions()]) if self.similarity else grey.values[None]
        )
        # Eq. 31 weights the centres by u; without the similarity they are FCM's, weighted by u**m.
        exponent = 1 if self.similarity else self.m
        guided = GuidedFilter(grid, self.epsilon, self.subsample)

        def advance(previous: np.ndarray) -> Step[np.ndarray]:
            centers = weighted_means(previous, exponent, features)
            if self.similarity:
                scales = adaptive_scales(features, previous, centers)
                maps = similarity_log_costs(features, centers, scales)
            else:
                maps = np.log(np.square(features - centers.astype(np.float32)) + 1e-30)
            cost, hesitation = hesitant_memberships(
                maps, self.m, self.alpha if self.hesitation else 1
            )
            if self.transfer:
                transfer(guided, previous, maps)
            return Step(maps, cost + hesitation_entropy(hesitation), largest_change(previous, maps))

        maps, run = alternate(
            advance, self._first_maps(grid, grey, n_classes, start), self.max_iter, self.tol
        )
        return self._finish(grey, maps, weighted_means(maps, exponent, features)[:, 0], run)

    def _first_maps(
        self, grid: Grid, grey: Grey, n_classes: int, start: ArrayLike | None
    ) -> np.ndarray:
        """FCM on a median-filtered copy, so that impulse noise cannot claim a class at the start."""
        histogram = Histogram.of(grey.unscaled(grid.median(grey.values)))
        if len(histogram.levels) < n_classes:
            histogram = Histogram.of(grey.unscaled(grey.values))
        return self._fcm_maps(histogram, self._first_centers(histogram, n_classes, start))
