"""Kernel fuzzy entropy clustering."""

from dataclasses import dataclass

from sfumato.engine.rules import SOFTMAX, Rule
from sfumato.methods.pointwise import Equations, PointMethod, given_or, positive_temperature
from sfumato.methods.survey import Survey


@dataclass(frozen=True, kw_only=True)
class KFEC(PointMethod):
    """Kernel fuzzy entropy clustering: J = sum u (1 - K) + lambda sum u ln u.

    Derived from KIFECM by leaving out the triples and the sigma2 term.

    Parameters
    ----------
    kernel_width : float, optional
        h in K = exp(-d2 / h), in squared units of the data. By default their total variance.
    entropy_weight : float, optional
        lambda. By default well below where centres merge.
    """

    name = "kfec"

    kernel_width: float | None = None
    entropy_weight: float | None = None

    def equations(self, survey: Survey) -> Equations:
        width = given_or(self.kernel_width, survey.variance)
        weight = given_or(self.entropy_weight, survey.safe_temperature(width))
        rule = Rule(SOFTMAX, temperature=positive_temperature(weight), kernel_width=width)
        return Equations(rule, {"kernel_width": width, "entropy_weight": weight})
