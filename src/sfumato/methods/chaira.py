"""Intuitionistic fuzzy c-means in Chaira's form."""

from dataclasses import dataclass

from sfumato.engine.rules import POWER, Rule
from sfumato.methods.fcm import FCM
from sfumato.methods.pointwise import Equations
from sfumato.methods.survey import Survey


@dataclass(frozen=True, kw_only=True)
class ChairaIFCM(FCM):
    """Fuzzy c-means with hesitation added to the memberships (Chaira 2011).

    The degrees u* = 1 - (1 - u**alpha)**(1 / alpha) sum to more than 1, and the objective
    sum u***m d2 + entropy need not fall.

    Parameters
    ----------
    alpha : float
        Yager's exponent, in (0, 1]; 1 gives FCM.
    """

    name = "ifcm-chaira"

    alpha: float = 0.85

    def equations(self, survey: Survey) -> Equations:
        m = survey.fuzzifier(self.m)
        return Equations(Rule(POWER, m, alpha=float(self.alpha)), {"m": m})
