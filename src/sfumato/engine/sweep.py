"""One fused pass over the points: distances, memberships and the sums for the next centres."""

from typing import NamedTuple

import numpy as np

from sfumato.engine import rules
from sfumato.engine.compiled import in_threads, kernel
from sfumato.engine.loop import Step
from sfumato.engine.points import Points
from sfumato.engine.rules import BLOCK, POSSIBILISTIC, POWER, SOFTMAX, Rule
from sfumato.engine.vector_math import exp

# Sums are kept in this many parts whatever the thread count, so their rounding never changes.
_PARTS = 64
# About 0.1 ms of arithmetic: with less than that, waking a thread costs more than it saves.
_WORK_PER_THREAD = 1_000_000
# Columns of the sums that follow the features.
_MASS, _SPREAD, _OBJECTIVE, _HESITATION = range(4)
_NO_DEGREES = np.empty((0, 0))
_NO_LABELS = np.empty(0, np.int32)


class Clusters(NamedTuple):
    """Centres, with each cluster's total pull and its variance about the previous centre."""

    centers: np.ndarray
    masses: np.ndarray
    variances: np.ndarray


@kernel
def _sweep(
    start: int,
    stop: int,
    blocks: np.ndarray,
    weights: np.ndarray,
    centers: np.ndarray,
    kind: int,
    m: float,
    temperature: float,
    kernel_width: float,
    offset: float,
    alpha: float,
    sums: np.ndarray,
    all_degrees: np.ndarray,
    labels: np.ndarray,
) -> None:
    n_clusters, n_features = centers.shape
    buffers = np.empty((5, max(n_clusters, 2), BLOCK))
    d2, degrees, work = buffers[0][:n_clusters], buffers[1][:n_clusters], buffers[2]
    cost = buffers[3][:n_clusters] if kernel_width else d2
    affinity, pull = buffers[4], work[1]
    for part in range(start, stop):
        for b in range(len(blocks) * part // len(sums), len(blocks) * (part + 1) // len(sums)):
            block, weight = blocks[b], weights[b]
            rules.squared_distances(block, centers, d2)
            if kernel_width:
                rules.kernel_costs(d2, kernel_width, affinity, cost)
            if kind == POWER:
                rules.power_rule(cost, m, degrees, work)
            elif kind == SOFTMAX:
                rules.softmax_rule(cost, temperature, degrees, work)
                sums[part, 0, n_features + _OBJECTIVE] += rules.dot(weight, work[0])

            for k in range(n_clusters):
                degree, total = degrees[k], sums[part, k]
                if kind == POSSIBILISTIC:
                    for j in range(BLOCK):
                        degree[j] = exp((cost[k, j] + offset) * (-1.0 / temperature))
                if alpha != 1.0:
                    total[n_features + _HESITATION] -= rules.dot(weight, degree)
                    for j in range(BLOCK):
                        degree[j] = rules.with_hesitation(degree[j], alpha)
                    total[n_features + _HESITATION] += rules.dot(weight, degree)
                if len(all_degrees):
                    target = all_degrees[k, b * BLOCK :]
                    for j in range(BLOCK):
                        target[j] = degree[j]
                if len(labels):
                    nearest, label = work[0], labels[b * BLOCK :]
                    for j in range(BLOCK):
                        closer = k == 0 or d2[k, j] < nearest[j]
                        nearest[j] = d2[k, j] if closer else nearest[j]
                        label[j] = k if closer else label[j]
                    continue
                rules.weighted_power(degree, m, weight, pull)
                if kind == POWER:
                    total[n_features + _OBJECTIVE] += rules.dot(pull, cost[k])
                if kernel_width:
                    for j in range(BLOCK):
                        pull[j] *= affinity[k, j]
                rules.add_moments(block, pull, d2[k], total)


@kernel
def _move(sums: np.ndarray, centers: np.ndarray, moved: np.ndarray) -> tuple[float, float]:
    """Add the parts into sums[0] and fill `moved`. Returns the objective and the change."""
    n_clusters, n_features = centers.shape
    objective = shift = mass = spread = 0.0
    for k in range(n_clusters):
        total = sums[0, k]
        for part in range(1, len(sums)):
            for f in range(len(total)):
                total[f] += sums[part, k, f]
        pull = total[n_features + _MASS]
        travelled = 0.0
        for f in range(n_features):
            moved[k, f] = total[f] / pull if pull > 0 else centers[k, f]
            # Movement within rounding error must not keep an exact fit from stopping.
            step = max(abs(moved[k, f] - centers[k, f]) - 1e-14 * abs(centers[k, f]), 0.0)
            travelled += step * step
        shift = max(shift, travelled)
        objective += total[n_features + _OBJECTIVE]
        mass += pull
        spread += total[n_features + _SPREAD]
        total[n_features + _SPREAD] /= pull if pull > 0 else 1.0
    return objective, np.sqrt(shift * mass / spread) if shift else 0.0


def _run(points: Points, rule: Rule, centers: np.ndarray, *outputs: np.ndarray) -> np.ndarray:
    parts = min(_PARTS, len(points.blocks))
    sums = np.zeros((parts, len(centers), points.n_features + 4))
    work = points.count * len(centers) * (points.n_features + 8)
    arguments = (points.blocks, points.weights, centers, *rule, sums, *outputs)
    in_threads(_sweep, parts, *arguments, grain=1 + parts * _WORK_PER_THREAD // work)
    return sums


def advance(points: Points, rule: Rule, clusters: Clusters) -> Step[Clusters]:
    """Memberships from the centres, then centres from the memberships.

    The objective is that of the old centres with their best memberships. The change is the
    largest movement of a centre, in units of the clusters' root-mean-square radius.
    """
    sums = _run(points, rule, clusters.centers, _NO_DEGREES, _NO_LABELS)
    moved = np.empty_like(clusters.centers)
    objective, change = _move(sums, clusters.centers, moved)
    totals = sums[0, :, points.n_features :].T
    if rule.kind == POSSIBILISTIC:
        objective = -rule.temperature / rule.m * totals[_MASS].sum()
    if rule.alpha != 1.0:
        objective += rules.hesitation_entropy(totals[_HESITATION] / points.weights.sum())
    return Step(Clusters(moved, totals[_MASS], totals[_SPREAD]), objective, change)


def starting_at(centers: np.ndarray) -> Clusters:
    unknown = np.zeros(len(centers))
    return Clusters(np.ascontiguousarray(centers, np.float64), unknown, unknown)


def assign(
    points: Points, rule: Rule, centers: np.ndarray, *, with_degrees: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its degrees with shape (n_clusters, n_points).

    Under every rule the nearest centre has the largest degree; the distance still decides where
    the degrees of a far point have rounded to a tie.
    """
    padded = points.weights.size
    labels = np.empty(padded, np.int32)
    degrees = np.empty((len(centers), padded)) if with_degrees else _NO_DEGREES
    _run(points, rule, np.ascontiguousarray(centers, np.float64), degrees, labels)
    return labels[: points.count], degrees[:, : points.count]
