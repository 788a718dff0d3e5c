"""Reasons to distrust the result of a tumor search, in plain sentences."""

import numpy as np

from sfumato.brain.lattice import Lattice
from sfumato.brain.lesion_contrast import Contrast
from sfumato.brain.lesion_scan import STEP_MM, CubedScan
from sfumato.brain.lesion_seeds import CLEAR_SPREADS, LESION_SPREADS, Seeds
from sfumato.brain.morphology import dilate
from sfumato.brain.naming import Anatomy

_NEAR_MISS = 0.9
# With more of the brain abnormal than this, its normal level is hard to tell.
_LARGEST_SHARE = 1 / 3
# Tissue alone is nowhere half as dark as its usual level; fluid on FLAIR is.
_DARK_FLUID = 0.5


def lesion_doubts(
    scan: CubedScan, contrast: Contrast, seeds: Seeds, n_voxels: int, pointed: bool
) -> tuple[str, ...]:
    """The doubts about a mask of `n_voxels`, found with or without a user's point."""
    doubts = []
    if seen := _other_contrast(scan, contrast, seeds):
        doubts.append(
            f"The scan looks more like {seen.upper()} than FLAIR. If it is, the result means "
            "nothing, whether a tumor was found or not."
        )
    if pointed and not n_voxels:
        doubts.append("Nothing near the point is brighter than normal tissue; check the point.")
    elif not n_voxels and seeds.evidence >= _NEAR_MISS * LESION_SPREADS:
        doubts.append(
            "One region is almost bright enough to count as a lesion. If you see one, mark it "
            "with --point."
        )
    elif n_voxels and seeds.evidence < CLEAR_SPREADS:
        doubts.append("The lesion is faint or small, and may be normal tissue or an artefact.")
    if n_voxels > _LARGEST_SHARE * np.count_nonzero(scan.inside):
        doubts.append(
            "The lesion fills more than a third of the brain, which leaves little normal tissue "
            "to compare it with. Check the outline."
        )
    return tuple(doubts)


def _other_contrast(scan: CubedScan, contrast: Contrast, seeds: Seeds) -> str | None:
    """What the brain outside the lesion looks like, if that is not FLAIR."""
    rest = scan.brain & ~dilate(seeds.mask, 2)
    lattice = Lattice(rest if rest.any() else scan.brain, (STEP_MM,) * 3)
    image = scan.coarse / contrast.baseline
    values = lattice.take(image)
    anatomy = Anatomy.of(values, lattice.roughness(image), lattice)
    inner = values[lattice.depth >= np.median(lattice.depth)]
    lacks_dark_fluid = np.quantile(inner, 0.002) > _DARK_FLUID
    if anatomy.rules_out("flair") or (anatomy.contrast in ("t2", "pd") and lacks_dark_fluid):
        return anatomy.contrast
    return None
