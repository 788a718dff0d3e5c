"""Which tissue is which: the order of intensities in each contrast, checked against anatomy.

White matter is found without any assumption about intensity, as the flat voxels that lie deep.
It is the brightest tissue on T1, the darkest on T2 and PD, and between the others on FLAIR.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sfumato.brain.lattice import weighted_median
from sfumato.errors import InputError

DARK_TO_BRIGHT = {
    "t1": ("CSF", "GM", "WM"),
    "t2": ("WM", "GM", "CSF"),
    "pd": ("WM", "GM", "CSF"),
    "flair": ("CSF", "WM", "GM"),
}

# Percentiles of depth. The rim depends on the mask, and the core holds the ventricles.
_RIM, _DEEP, _CORE = 20, 65, 92
# White matter is a third of the brain, so its middle ranks near 0.85 on T1 and 0.45 on FLAIR.
_T1_RANK = 0.7
_CLEAR_RANK = 0.12
_CLEAR_FLUID = 0.3
_PD_GAP = 0.3  # on PD, grey matter lies at least this share of the way from white matter to fluid
_APART = 0.005


def has_bright_fluid(contrast: str) -> bool:
    return DARK_TO_BRIGHT[contrast][2] == "CSF"


def check_contrast(name: str) -> None:
    if name not in DARK_TO_BRIGHT:
        raise InputError(f"unknown contrast {name!r}; choose from {', '.join(DARK_TO_BRIGHT)}")


@dataclass(frozen=True)
class Anatomy:
    """What the layout of a scan's intensities says about its contrast.

    Attributes
    ----------
    white_rank : float
        The share of the brain that is darker than deep white matter.
    bright_tail : float
        The share of the range of intensities around the sulci that lies above white matter.
    median_gap : float
        How far the brain's median lies along the way from white matter to the brightest voxels.
    """

    white_rank: float
    bright_tail: float
    median_gap: float

    @classmethod
    def of(cls, values: np.ndarray, flatness: np.ndarray, depth: np.ndarray) -> Self:
        rim, deep, core = np.percentile(depth, [_RIM, _DEEP, _CORE])
        white = weighted_median(values, flatness**2 * ((depth >= deep) & (depth <= core)))
        sulcal = (depth > rim) & (depth <= deep)
        low, high = np.percentile(values[sulcal] if sulcal.any() else values, [2, 98])
        median, top = np.percentile(values, [55, 98])
        return cls(
            float(np.mean(values < white) + np.mean(values <= white)) / 2,
            float(np.clip((high - white) / max(high - low, 1e-6), 0, 1)),
            float((median - white) / max(top - white, 1e-6)),
        )

    @property
    def _bright_fluid(self) -> float:
        """Positive on T2 and PD. Lesions give FLAIR a bright tail too, but not so low a rank."""
        return self.bright_tail - 2 * self.white_rank

    @property
    def contrast(self) -> str:
        if self.white_rank > _T1_RANK:
            return "t1"
        if self._bright_fluid > 0:
            return "pd" if self.median_gap > _PD_GAP else "t2"
        return "flair"

    def suits(self, contrast: str) -> bool:
        return DARK_TO_BRIGHT[contrast] == DARK_TO_BRIGHT[self.contrast]

    def rules_out(self, contrast: str) -> bool:
        if contrast == "t1":
            return self.white_rank < _T1_RANK - _CLEAR_RANK
        if contrast == "flair":
            return self.white_rank > _T1_RANK + _CLEAR_RANK or self._bright_fluid > _CLEAR_FLUID
        return self._bright_fluid < -_CLEAR_FLUID

    @property
    def is_clear(self) -> bool:
        """Whether both signs lie well away from where the verdict changes."""
        return (
            abs(self.white_rank - _T1_RANK) > _CLEAR_RANK / 2
            and abs(self._bright_fluid) > _CLEAR_FLUID / 2
        )


def starting_levels(values: np.ndarray, contrast: str) -> np.ndarray:
    """Rough intensities of the three tissues, dark to bright.

    Fluid is the extreme. What lies well away from it is about three parts grey matter to two of
    white, whose middles are then at the 30th and 80th percentiles, counted from the fluid.
    """
    if has_bright_fluid(contrast):
        return -starting_levels(-values, "t1")[::-1]
    fluid, median = np.percentile(values, [1, 50])
    solid = values[values >= (fluid + median) / 2]
    return kept_apart(np.array([fluid, *np.percentile(solid, [30, 80])]))


def kept_apart(levels: np.ndarray) -> np.ndarray:
    """Three levels in strictly ascending order, even from a scan with only two values."""
    dark, middle, bright = np.sort(levels)
    return np.array([min(dark, middle - _APART), middle, max(bright, middle + _APART)])


def settle_contrast(anatomy: Anatomy, stated: str | None, scan: str) -> tuple[str, list[str]]:
    """The contrast to go by and any doubt about it. `scan` names the scan in messages."""
    seen = anatomy.contrast
    if stated is None:
        doubt = (
            f"The scan was taken for {seen.upper()}, but its anatomy is not clear on that. "
            "If it is another contrast, state it with --contrast."
        )
        return seen, [] if anatomy.is_clear else [doubt]
    if anatomy.rules_out(stated):
        raise InputError(
            f"{scan} is given as {stated.upper()} but its anatomy looks like {seen.upper()}; "
            "check the file, the mask and the stated contrast"
        )
    doubt = (
        f"{scan.capitalize()} is given as {stated.upper()} but looks somewhat more like "
        f"{seen.upper()}. Check the tissue names in the pictures."
    )
    return stated, [] if anatomy.suits(stated) else [doubt]
