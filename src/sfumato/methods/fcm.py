"""Fuzzy c-means."""

from dataclasses import dataclass

from sfumato.engine.rules import POWER, Rule
from sfumato.methods.pointwise import Equations, PointMethod
from sfumato.methods.survey import Survey


@dataclass(frozen=True, kw_only=True)
class FCM(PointMethod):
    """Fuzzy c-means (Bezdek 1981): J = sum u**m d2.

    Parameters
    ----------
    m : float or None
        The fuzzifier, above 1. None means 2, lowered towards 1 if centres merge.
    """

    name = "fcm"

    m: float | None = None

    def equations(self, survey: Survey) -> Equations:
        m = survey.fuzzifier(self.m)
        return Equations(Rule(POWER, m), {"m": m})
