"""Distances and membership rules, as kernels over one block of points.

Every array here has one row for each cluster or feature and `BLOCK` columns, so that the inner
loops run over contiguous memory with a length that the compiler knows.
"""

from typing import NamedTuple

import numpy as np

from sfumato.engine.compiled import helper, summing_helper
from sfumato.engine.vector_math import exp, log, raise_to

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


def hesitation_entropy(mean_hesitation: np.ndarray) -> float:
    """The intuitionistic entropy term, from each cluster's mean hesitation."""
    return float(np.sum(mean_hesitation * np.exp(1 - mean_hesitation)))


@helper
def squared_distances(block: np.ndarray, centers: np.ndarray, out: np.ndarray) -> None:
    n_features = len(block)
    for k in range(len(centers)):
        v, total = centers[k], out[k]
        # The stores are what limits this loop, so each pass takes several features.
        odd = n_features % 2
        v0, v1, x0, x1 = v[0], v[1 - odd], block[0], block[1 - odd]
        second = 1.0 - odd
        for j in range(BLOCK):
            a, b = x0[j] - v0, x1[j] - v1
            total[j] = a * a + second * b * b
        for f in range(2 - odd, n_features - 3, 4):
            v0, v1, v2, v3 = v[f], v[f + 1], v[f + 2], v[f + 3]
            x0, x1, x2, x3 = block[f], block[f + 1], block[f + 2], block[f + 3]
            for j in range(BLOCK):
                a, b, c, d = x0[j] - v0, x1[j] - v1, x2[j] - v2, x3[j] - v3
                total[j] = total[j] + a * a + b * b + c * c + d * d
        if (n_features + odd) % 4 == 0:
            v0, v1, x0, x1 = v[-2], v[-1], block[-2], block[-1]
            for j in range(BLOCK):
                a, b = x0[j] - v0, x1[j] - v1
                total[j] = total[j] + a * a + b * b


@helper
def kernel_costs(d2: np.ndarray, width: float, affinity: np.ndarray, cost: np.ndarray) -> None:
    rate = -1.0 / width
    for k in range(len(d2)):
        for j in range(BLOCK):
            affinity[k, j] = exp(d2[k, j] * rate)
        for j in range(BLOCK):
            cost[k, j] = 1.0 - affinity[k, j]


@helper
def _column_minimum(values: np.ndarray, out: np.ndarray) -> None:
    for j in range(BLOCK):
        out[j] = values[0, j]
    for k in range(1, len(values)):
        for j in range(BLOCK):
            out[j] = min(out[j], values[k, j])


@helper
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


@helper
def power_rule(cost: np.ndarray, m: float, degrees: np.ndarray, work: np.ndarray) -> None:
    """Fill `degrees`. Ratios to the lowest cost keep any scale, and a cost of 0, in range."""
    lowest = work[0]
    _column_minimum(cost, lowest)
    exponent = 1.0 / (m - 1.0)
    for k in range(len(cost)):
        for j in range(BLOCK):
            degrees[k, j] = (lowest[j] + _TINY) / (cost[k, j] + _TINY)
        raise_to(degrees[k], exponent)
    _normalise(degrees, work[1])


@helper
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


@helper
def weighted_power(degrees: np.ndarray, m: float, weights: np.ndarray) -> None:
    """One cluster's degrees become ``weights * degrees**m``."""
    if m == 2.0:
        for j in range(BLOCK):
            degrees[j] *= weights[j] * degrees[j]
    else:
        raise_to(degrees, m)
        for j in range(BLOCK):
            degrees[j] *= weights[j]


@summing_helper
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for j in range(BLOCK):
        total += first[j] * second[j]
    return total


@summing_helper
def add_moments(block: np.ndarray, pull: np.ndarray, d2: np.ndarray, sums: np.ndarray) -> None:
    """Add one cluster's pull times each feature, times 1 and times d2, in that order."""
    n_features = len(block)
    x0, x1 = block[-1], block[max(n_features - 2, 0)]
    a = b = mass = spread = 0.0
    for j in range(BLOCK):
        a += pull[j] * x0[j]
        b += pull[j] * x1[j]
        mass += pull[j]
        spread += pull[j] * d2[j]
    sums[n_features - 1] += a
    sums[max(n_features - 2, 0)] += b if n_features > 1 else 0.0
    sums[n_features] += mass
    sums[n_features + 1] += spread
    rest = max(n_features - 2, 0)
    for f in range(0, rest - 3, 4):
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
    for f in range(rest & ~3, rest):
        sums[f] += dot(pull, block[f])
