"""The values that a sweep's parameters take, with W&B's distributions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from dyadscope.errors import InputError, require, suggest

MOST_TRIALS = 100_000

_BOUNDED = ("int_uniform", "uniform", "log_uniform", "log_uniform_values")
_INVERSE = ("inv_log_uniform", "inv_log_uniform_values")
_ROUNDED = ("q_uniform", "q_log_uniform", "q_log_uniform_values", "q_normal", "q_log_normal", "q_beta")
_DISTRIBUTIONS = (*_BOUNDED, *_INVERSE, "normal", "log_normal", "beta", *_ROUNDED)
_KEYS = ("value", "values", "probabilities", "distribution", "min", "max", "q", "mu", "sigma", "a", "b")


@dataclass(frozen=True)
class Choice:
    values: list[Any]
    probabilities: list[float]

    def at(self, quantile: float) -> Any:
        index = int(np.searchsorted(np.cumsum(self.probabilities), quantile))
        return self.values[min(index, len(self.values) - 1)]

    def middles(self) -> list[float]:
        """The quantile at the middle of each value's probability."""
        return (np.cumsum(self.probabilities) - np.divide(self.probabilities, 2)).tolist()

    def grid(self) -> list[Any]:
        return self.values


@dataclass(frozen=True)
class Range:
    distribution: str
    min: float = math.nan
    max: float = math.nan
    q: float = 1
    mu: float = 0
    sigma: float = 1
    a: float = 1
    b: float = 1

    def at(self, quantile: float) -> float:
        """The inverse CDF."""
        kind, quantile = self.distribution.removeprefix("q_"), min(max(quantile, 1e-9), 1 - 1e-9)
        if kind == "int_uniform":
            return math.floor(self.min + quantile * (self.max + 1 - self.min))
        if kind == "beta":
            from scipy.special import betaincinv

            value = float(betaincinv(self.a, self.b, quantile))
        elif kind.endswith("_values"):
            value = self.min * (self.max / self.min) ** quantile
        else:
            between = self.min + quantile * (self.max - self.min)
            value = NormalDist(self.mu, self.sigma).inv_cdf(quantile) if "normal" in kind else between
            value = math.exp(-value if kind in _INVERSE else value) if "log" in kind else value
        return _tidy(round(value / self.q) * self.q) if self.distribution in _ROUNDED else value

    def grid(self) -> list[Any]:
        require(
            self.distribution in ("int_uniform", "q_uniform"),
            f"a grid cannot list a {self.distribution} range. Give `values`, or use `method: random`.",
        )
        reach = (self.max - self.min) / self.q
        # As W&B lists them: whole numbers include `max`, and steps of `q` stop short of it.
        steps = math.ceil(reach - 1e-9) if self.distribution == "q_uniform" else math.floor(reach + 1e-9) + 1
        require(steps, "a q_uniform grid leaves out `max`, so it is empty. Raise `max`, or give `value`.")
        require(steps <= MOST_TRIALS, f"it has more than {MOST_TRIALS:,} values. Use `method: random`.")
        return [_tidy(self.min + step * self.q) for step in range(steps)]


Parameter = Choice | Range


def parse_parameter(spec: Any) -> Parameter:
    require(isinstance(spec, Mapping), "give it `value`, `values`, or `min` and `max`.")
    for key in spec:
        require(key in _KEYS, f"there is no key {key!r}. {suggest(str(key), _KEYS)}")
    if "value" in spec or "values" in spec:
        values = [spec["value"]] if "value" in spec else spec["values"]
        require(isinstance(values, list) and values, "`values` takes a list, such as [1, 2].")
        shares = spec.get("probabilities", [1 / len(values)] * len(values))
        require(isinstance(shares, list) and len(shares) == len(values), "give each value a probability.")
        shares = [_number(share, "probabilities") for share in shares]
        require(min(shares) >= 0 and math.isclose(sum(shares), 1), "its probabilities must add up to 1.")
        return Choice(values, shares)

    whole = all(isinstance(spec.get(key), int) for key in ("min", "max"))
    kind = spec.get("distribution", "int_uniform" if whole else "uniform")
    require(
        kind in _DISTRIBUTIONS, f"there is no distribution {kind!r}. {suggest(str(kind), _DISTRIBUTIONS)}"
    )
    found = Range(kind, **{key: _number(value, key) for key, value in spec.items() if key != "distribution"})
    require("uniform" not in kind or found.min <= found.max, "give it a `min`, and a `max` that is no lower.")
    require("_values" not in kind or found.min > 0, f"{kind} needs a `min` above 0.")
    require(min(found.q, found.sigma, found.a, found.b) > 0, "`q`, `sigma`, `a` and `b` must be above 0.")
    try:
        found.at(0), found.at(1)
    except OverflowError:
        raise InputError(f"{kind} takes exponents. For plain bounds, use log_uniform_values.") from None
    return found


def _number(value: Any, key: str) -> float:
    try:
        number = float(value)  # YAML 1.1 reads 1e-4 as text
    except (TypeError, ValueError):
        number = math.nan
    require(math.isfinite(number), f"`{key}` is {value!r}. Give a number.")
    return number


def _tidy(value: float) -> float:
    """Remove rounding error, so that 3 × 0.1 is 0.3, and give whole numbers as integers."""
    return int(value) if value == int(value) else round(value, 12)
