"""What each parameter may be. A name means the same in every method."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from sfumato.errors import InputError

Allowed = tuple[Callable[[Any], bool], str]


def _above(low: float, high: float = math.inf) -> Allowed:
    text = f"a number above {low}" + (f" and at most {high}" if high < math.inf else "")
    return lambda v: isinstance(v, Real) and math.isfinite(v) and low < float(v) <= high, text


def _at_least(low: int, kind: type = Real) -> Allowed:
    text = f"a {'whole ' * (kind is Integral)}number of at least {low}"
    return lambda v: isinstance(v, kind) and low <= v < math.inf, text  # type: ignore[operator]


def _is_start(value: Any) -> bool:
    if isinstance(value, str):
        return value in ("auto", "k-means++", "random")
    try:
        return np.asarray(value, float).ndim in (1, 2)
    except (TypeError, ValueError):
        return False


_SWITCH: Allowed = (lambda v: isinstance(v, bool | np.bool_), "true or false")
_ALLOWED: dict[str, Allowed] = {
    "n_clusters": _at_least(1, Integral),
    "max_iter": _at_least(1, Integral),
    "tol": _at_least(0),
    "init": (_is_start, "'auto', 'k-means++', 'random' or an array of centres"),
    "n_init": _at_least(1, Integral),
    "random_state": _at_least(0, Integral),
    "m": _above(1),
    "alpha": _above(0, 1),
    "generator": (lambda v: v in ("sugeno", "yager"), "'sugeno' or 'yager'"),
    "generator_param": _at_least(0),
    "kernel_width": _above(0),
    "sigma2": _at_least(0),
    "entropy_weight": _at_least(0),
    "beta": _above(0),
    "p": _at_least(0),
    "q": _at_least(0),
    "radius": _at_least(1, Integral),
    "epsilon": _above(0),
    "subsample": _at_least(1, Integral),
    "bandwidth": _above(0),
    "hesitation": _SWITCH,
    "similarity": _SWITCH,
    "transfer": _SWITCH,
}


def check_parameter(name: str, value: Any) -> None:
    accepts, description = _ALLOWED[name]
    if not accepts(value):
        raise InputError(f"{name} must be {description}; got {value!r}")
