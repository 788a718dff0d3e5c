"""Unsupervised possibilistic clustering."""

from dataclasses import dataclass

from sfumato.engine.rules import POSSIBILISTIC, Rule
from sfumato.methods.pointwise import Equations, PointMethod, given_or
from sfumato.methods.survey import Survey


@dataclass(frozen=True, kw_only=True)
class UPCA(PointMethod):
    """Unsupervised possibilistic clustering (Yang and Wu 2006): t = exp(-m sqrt(c) d2 / beta).

    Each centre climbs to a mode of the density by itself, so two often end on the same one.

    Parameters
    ----------
    m : float
        The fuzzifier, above 1.
    beta : float, optional
        The data's total variance by default, as published. Smaller values resolve closer modes.
    """

    name = "upca"

    m: float = 2.0
    beta: float | None = None

    def equations(self, survey: Survey) -> Equations:
        beta = given_or(self.beta, survey.variance)
        temperature = beta / (self.m * survey.n_clusters**0.5)
        return Equations(Rule(POSSIBILISTIC, float(self.m), temperature), {"beta": beta})
