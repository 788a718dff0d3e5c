"""Fuzzy entropy clustering."""

from dataclasses import dataclass

from sfumato.engine.rules import SOFTMAX, Rule
from sfumato.methods.pointwise import Equations, PointMethod, given_or, positive_temperature
from sfumato.methods.survey import Survey


@dataclass(frozen=True, kw_only=True)
class FEC(PointMethod):
    """Fuzzy entropy clustering (Tran and Wagner 2000): J = sum u d2 + lambda sum u ln u.

    Parameters
    ----------
    entropy_weight : float, optional
        lambda, in squared units of the data. By default well below where centres merge.
    """

    name = "fec"

    entropy_weight: float | None = None

    def equations(self, survey: Survey) -> Equations:
        weight = positive_temperature(given_or(self.entropy_weight, survey.safe_temperature()))
        return Equations(Rule(SOFTMAX, temperature=weight), {"entropy_weight": weight})
