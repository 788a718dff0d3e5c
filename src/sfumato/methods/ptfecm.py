"""Possibilistic-type fuzzy entropy c-means."""

from dataclasses import dataclass

from sfumato.engine.rules import POSSIBILISTIC, Rule
from sfumato.methods.pointwise import Equations, PointMethod, given_or, positive_temperature
from sfumato.methods.survey import Survey


@dataclass(frozen=True, kw_only=True)
class PTFECM(PointMethod):
    """Possibilistic-type fuzzy entropy c-means, reconstructed from KIFECM's objective.

    t = exp(-(d2 + lambda) / (sigma2 / c + lambda)), with no constraint on the sum. As in UPCA,
    centres often merge.

    Parameters
    ----------
    sigma2, entropy_weight : float, optional
        In squared units of the data. By default their total variance, and a hundredth of it.
    """

    name = "ptfecm"

    sigma2: float | None = None
    entropy_weight: float | None = None

    def equations(self, survey: Survey) -> Equations:
        sigma2 = given_or(self.sigma2, survey.variance)
        weight = given_or(self.entropy_weight, survey.variance / 100)
        temperature = positive_temperature(sigma2 / survey.n_clusters + weight)
        rule = Rule(POSSIBILISTIC, temperature=temperature, offset=weight)
        return Equations(rule, {"sigma2": sigma2, "entropy_weight": weight})
