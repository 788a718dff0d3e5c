"""Whether there is a tumor, and where: the thick, bright regions that an outline grows from."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from sfumato.brain.lesion_contrast import STEP_MM, Contrast
from sfumato.brain.morphology import largest_part, neighbor_pairs

_CANDIDATE_SPREADS = 2.0
_SEED_SPREADS = 3.5
_SEED_SHARE = 0.6
_FOCUS_SHARE = 0.03
_LEAST_PEAK = 3.0


@dataclass(frozen=True)
class Seeds:
    mask: np.ndarray
    brightness: np.ndarray


def thick_brightness(excess: np.ndarray) -> np.ndarray:
    """A grey opening: what is left when everything thinner than 6 mm is levelled."""
    for pick in (np.minimum, np.maximum):
        for axis in range(3):
            source, excess = excess, excess.copy()
            for here, there in neighbor_pairs(axes=(axis,)):
                pick(excess[here], source[there], out=excess[here])
    return excess


def find_seeds(contrast: Contrast, point: tuple[int, ...] | None) -> Seeds:
    thick = thick_brightness(contrast.excess)
    main = largest_part(thick > _CANDIDATE_SPREADS, thick - _CANDIDATE_SPREADS)
    peak = thick[main].max(initial=0)
    if peak < _LEAST_PEAK:
        return Seeds(np.zeros_like(main), thick)
    bright = thick > min(_SEED_SPREADS, _SEED_SHARE * peak)
    parts, _ = ndimage.label(bright)
    mass = np.bincount(parts[bright], thick[bright])
    return Seeds((mass > _FOCUS_SHARE * mass.max())[parts], thick)
