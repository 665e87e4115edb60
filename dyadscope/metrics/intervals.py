"""95 % confidence intervals by a bootstrap over people, whose own recordings are not independent."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

DRAWS = 1000
# No resample reaches beyond the data, and even the range of five misses the true median 6 times in 100.
MIN_PEOPLE = 6
_TAIL = 0.025


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Pair(NamedTuple):
    """A metric of two models on the same people."""

    a: Estimate
    b: Estimate
    difference: Estimate  # b - a, with a paired interval
    chance: float | None  # what chance or a trivial rule scores


class Resamples:
    """Bootstrap resamples of rows, clustered by person. The first resample is the original data."""

    def __init__(self, people: Sequence[str] | np.ndarray) -> None:
        names, self._person = np.unique(np.asarray(people, dtype=str), return_inverse=True)
        self.people = len(names)
        self._drawn = _drawn(self.people)

    def __len__(self) -> int:
        return len(self._drawn)

    @property
    def weights(self) -> np.ndarray:
        """(resamples, rows): how often each row counts."""
        return self._drawn[:, self._person]

    def total(self, values: np.ndarray) -> np.ndarray:
        """(resamples, ...): the sum of `values`, which is (rows, ...), in each resample."""
        by_person = np.zeros((self.people, *values.shape[1:]))
        np.add.at(by_person, self._person, values.astype(float))
        return np.tensordot(self._drawn, by_person, 1)

    def estimate(self, values: np.ndarray, rows: np.ndarray | None = None) -> Estimate:
        """A metric's expanded percentile interval (arXiv:1411.5279), from its value in each resample.

        A metric that is undefined in many resamples depends on a few people, and gets no interval.
        `rows` marks the rows that contribute to the metric, if not all do.
        """
        people = self.people if rows is None else len(np.unique(self._person[rows]))
        defined = values[1:][~np.isnan(values[1:])]
        if people < MIN_PEOPLE or len(defined) < (1 - _TAIL) * DRAWS:
            return Estimate(float(values[0]), np.nan, np.nan)
        from scipy.special import ndtr, stdtrit  # late, since it is slow to import

        tail = ndtr(stdtrit(people - 1, _TAIL) * (people / (people - 1)) ** 0.5)
        return Estimate(float(values[0]), *np.quantile(defined, [tail, 1 - tail]).tolist())

    def pair(self, a: np.ndarray, b: np.ndarray, chance: float, rows: np.ndarray | None = None) -> Pair:
        """Two models' estimates and their difference, from a metric's values in the same resamples."""
        return Pair(self.estimate(a, rows), self.estimate(b, rows), self.estimate(b - a, rows), chance)


@lru_cache(maxsize=4)
def _drawn(people: int) -> np.ndarray:
    """(resamples, people): how often each is drawn. With one person there is no other resample."""
    if people < 2:
        return np.ones((1, people))
    drawn = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), DRAWS)
    return np.vstack([np.ones(people), drawn])
