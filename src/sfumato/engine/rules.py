"""Distances and membership rules, as kernels over one block of points.

Every array here has one row for each cluster or feature and `BLOCK` columns, so that the inner
loops run over contiguous memory with a length that the compiler knows.
"""

from typing import Any, NamedTuple

import numpy as np

from sfumato.engine.compiled import kernel, summing_kernel
from sfumato.engine.vector_math import exp, log

BLOCK = 256
POWER, SOFTMAX, POSSIBILISTIC = range(3)
_TINY = 1e-300


class Rule(NamedTuple):
    """How distances become degrees of membership u, and those become pulls on the centres.

    The cost is the squared distance d2, or 1 - K with K = exp(-d2 / kernel_width), in which case
    the pull is also multiplied by K.

    =============  ===========================================  =======
    kind           u                                            pull
    =============  ===========================================  =======
    POWER          cost ** (-1 / (m - 1)), normalised           u ** m
    SOFTMAX        exp(-cost / temperature), normalised         u
    POSSIBILISTIC  exp(-(cost + offset) / temperature)          u ** m
    =============  ===========================================  =======

    An `alpha` below 1 adds Yager's hesitation to the degrees of POWER.
    """

    kind: int
    m: float = 1.0
    temperature: float = 1.0
    kernel_width: float = 0.0
    offset: float = 0.0
    alpha: float = 1.0


NEAREST = Rule(SOFTMAX, temperature=_TINY)


@kernel
def with_hesitation(membership: Any, alpha: Any) -> Any:
    """u + pi = 1 - (1 - u**alpha)**(1 / alpha), in the precision of its arguments."""
    one = type(alpha)(1)
    complement = abs(one - exp(alpha * log(membership)))
    return one - exp(log(complement) * (one / alpha))


def hesitation_entropy(mean_hesitation: np.ndarray) -> float:
    """The intuitionistic entropy term, from each cluster's mean hesitation."""
    return float(np.sum(mean_hesitation * np.exp(1 - mean_hesitation)))


@kernel
def squared_distances(block: np.ndarray, centers: np.ndarray, out: np.ndarray) -> None:
    n_features = len(block)
    for k in range(len(centers)):
        v, total = centers[k], out[k]
        for j in range(BLOCK):
            total[j] = 0.0
        # Four features a pass, because the stores are what limits this loop.
        for f in range(0, n_features - 3, 4):
            v0, v1, v2, v3 = v[f], v[f + 1], v[f + 2], v[f + 3]
            x0, x1, x2, x3 = block[f], block[f + 1], block[f + 2], block[f + 3]
            for j in range(BLOCK):
                a, b, c, d = x0[j] - v0, x1[j] - v1, x2[j] - v2, x3[j] - v3
                total[j] = total[j] + a * a + b * b + c * c + d * d
        for f in range(n_features & ~3, n_features):
            v0, x0 = v[f], block[f]
            for j in range(BLOCK):
                total[j] += (x0[j] - v0) * (x0[j] - v0)


@kernel
def kernel_costs(d2: np.ndarray, width: float, affinity: np.ndarray, cost: np.ndarray) -> None:
    rate = -1.0 / width
    for k in range(len(d2)):
        for j in range(BLOCK):
            affinity[k, j] = exp(d2[k, j] * rate)
        for j in range(BLOCK):
            cost[k, j] = 1.0 - affinity[k, j]


@kernel
def _column_minimum(values: np.ndarray, out: np.ndarray) -> None:
    for j in range(BLOCK):
        out[j] = values[0, j]
    for k in range(1, len(values)):
        for j in range(BLOCK):
            out[j] = min(out[j], values[k, j])


@kernel
def _normalise(degrees: np.ndarray, reciprocal: np.ndarray) -> None:
    for j in range(BLOCK):
        reciprocal[j] = 0.0
    for k in range(len(degrees)):
        for j in range(BLOCK):
            reciprocal[j] += degrees[k, j]
    for j in range(BLOCK):
        reciprocal[j] = 1.0 / reciprocal[j]
    for k in range(len(degrees)):
        for j in range(BLOCK):
            degrees[k, j] *= reciprocal[j]


@kernel
def power_rule(cost: np.ndarray, m: float, degrees: np.ndarray, work: np.ndarray) -> None:
    """Fill `degrees`. Ratios to the lowest cost keep any scale, and a cost of 0, in range."""
    lowest = work[0]
    _column_minimum(cost, lowest)
    exponent = 1.0 / (m - 1.0)
    for k in range(len(cost)):
        for j in range(BLOCK):
            degrees[k, j] = (lowest[j] + _TINY) / (cost[k, j] + _TINY)
        if m != 2.0:
            for j in range(BLOCK):
                degrees[k, j] = exp(exponent * log(degrees[k, j]))
    _normalise(degrees, work[1])


@kernel
def softmax_rule(
    cost: np.ndarray, temperature: float, degrees: np.ndarray, work: np.ndarray
) -> None:
    """Fill `degrees`, and work[0] with each point's sum of u cost + temperature u ln u."""
    lowest, reciprocal = work[0], work[1]
    _column_minimum(cost, lowest)
    rate = 1.0 / temperature
    for k in range(len(cost)):
        for j in range(BLOCK):
            degrees[k, j] = exp((lowest[j] - cost[k, j]) * rate)
    _normalise(degrees, reciprocal)
    for j in range(BLOCK):
        lowest[j] += temperature * log(reciprocal[j])


@kernel
def weighted_power(degrees: np.ndarray, m: float, weights: np.ndarray, out: np.ndarray) -> None:
    """One cluster's ``weights * degrees**m``."""
    if m == 1.0:
        for j in range(BLOCK):
            out[j] = weights[j] * degrees[j]
    elif m == 2.0:
        for j in range(BLOCK):
            out[j] = weights[j] * degrees[j] * degrees[j]
    else:
        for j in range(BLOCK):
            out[j] = weights[j] * exp(m * log(degrees[j]))


@summing_kernel
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for j in range(BLOCK):
        total += first[j] * second[j]
    return total


@summing_kernel
def add_moments(block: np.ndarray, pull: np.ndarray, d2: np.ndarray, sums: np.ndarray) -> None:
    """Add one cluster's pull times each feature, times 1 and times d2, in that order."""
    n_features = len(block)
    for f in range(0, n_features - 3, 4):
        x0, x1, x2, x3 = block[f], block[f + 1], block[f + 2], block[f + 3]
        a = b = c = d = 0.0
        for j in range(BLOCK):
            a += pull[j] * x0[j]
            b += pull[j] * x1[j]
            c += pull[j] * x2[j]
            d += pull[j] * x3[j]
        sums[f] += a
        sums[f + 1] += b
        sums[f + 2] += c
        sums[f + 3] += d
    for f in range(n_features & ~3, n_features):
        sums[f] += dot(pull, block[f])
    mass = spread = 0.0
    for j in range(BLOCK):
        mass += pull[j]
        spread += pull[j] * d2[j]
    sums[n_features] += mass
    sums[n_features + 1] += spread
