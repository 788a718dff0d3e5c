"""The clustering step: from a cleaned scan to three classes and the pure level of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sfumato.brain.channel import Channel
from sfumato.brain.lattice import flatness, weighted_median
from sfumato.brain.mixing import Mixture
from sfumato.brain.naming import starting_levels
from sfumato.engine.loop import Run
from sfumato.methods import Method, PointMethod

# A T2's fluid lies so far out that grey and white matter would share a cluster. The method
# therefore sees intensities only this many of the smaller gaps away from the middle class.
_WINDOW = 2
_LEAST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Classes:
    """The mixing model with the clusters' levels, and a way to get their memberships.

    `memberships` gives an array of shape (*image.shape, 3), dark to bright.
    """

    mixture: Mixture
    run: Run
    memberships: Callable[[], np.ndarray]


def find_classes(channel: Channel, contrast: str, method: Method) -> Classes:
    """Cluster the scan, and take each cluster's level from its flat voxels."""
    image, lattice, values = channel.image, channel.lattice, channel.values
    rough = _rough_mixture(channel, contrast)
    window = (rough.levels[1] + _WINDOW * rough.least_gap * np.array([-1, 1])).tolist()
    start = rough.levels.clip(*window)
    if isinstance(method, PointMethod):
        # Each tissue weighs the same, or where fluid is scarce its cluster drifts into the cortex.
        fractions = rough.fractions(values)
        tissue = fractions.argmax(axis=0)
        weights = fractions.max(axis=0) / np.bincount(tissue)[tissue]
        fit = method.fit(values.clip(*window)[:, None], 3, weights / weights.mean(), start)
        run, sampled = fit.run, fit.assign(values.clip(*window)[:, None]).memberships.T

        def memberships() -> np.ndarray:
            maps = np.zeros((*image.shape, 3), np.float32)
            maps[lattice.mask] = fit.assign(image[lattice.mask].clip(*window)[:, None]).memberships
            return maps

    else:
        found = method.segment(image.clip(*window), 3, lattice.mask, tuple(lattice.spacing), start)
        run = found.run
        sampled = np.stack([lattice.take(found.memberships[..., k]) for k in range(3)])

        def memberships() -> np.ndarray:
            return found.memberships

    levels = np.array([weighted_median(values, w) for w in _purity(channel, sampled)])
    distinct = np.diff(levels).min() > 0
    return Classes(replace(rough, levels=levels) if distinct else rough, run, memberships)


def fuse(lead: Channel, contrast: str, others: Sequence[Channel]) -> Channel:
    """One image with the lead's levels, in which every contrast counts by what it can tell.

    Between the middle tissue and each of the others runs a Fisher discriminant, and a voxel takes
    the one along which it lies further. Where a scan has no measurement, the lead stands alone.
    """
    channels = [lead, *others]
    covered = np.logical_and.reduce([channel.lattice.mask for channel in channels])
    purity = _purity(lead, _rough_mixture(lead, contrast).fractions(lead.values))
    purity *= lead.lattice.take(covered)
    rows = np.stack([lead.lattice.take(channel.image) for channel in channels])
    levels = np.array([[weighted_median(row, weights) for row in rows] for weights in purity])
    scatter = [np.cov(rows, aweights=weights + 1e-12, ddof=0) for weights in purity]
    along = []
    for tissue in (0, 2):
        edge = levels[tissue] - levels[1]
        pooled = scatter[tissue] + scatter[1] + _LEAST_VARIANCE * np.eye(len(rows))
        direction = np.linalg.solve(pooled, edge)
        direction /= max(direction @ edge, 1e-12)
        share = sum(float(w) * c.image for w, c in zip(direction, channels, strict=True))
        along.append(np.maximum(share - float(direction @ levels[1]), 0))
    dark, middle, bright = levels[:, 0].tolist()
    step = np.where(along[0] > along[1], along[0] * (dark - middle), along[1] * (bright - middle))
    return replace(lead, image=np.where(covered, middle + step, lead.image))


def _rough_mixture(channel: Channel, contrast: str) -> Mixture:
    return Mixture.fit(channel.values, starting_levels(channel.values, contrast))


def _purity(channel: Channel, memberships: np.ndarray) -> np.ndarray:
    """For each class, how far each point belongs to it and is flat by that class's standard."""
    return np.stack([weights * flatness(channel.roughness, weights) for weights in memberships])
