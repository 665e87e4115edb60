"""95 % intervals from resampling people, since one person's recordings and tests are not independent."""

from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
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


class Resamples:
    """Rows of data, drawn again by the person behind each. The first resample is the data as it is."""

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
        """A figure and its expanded percentile interval (arXiv:1411.5279), from its value in each resample.

        A figure that many resamples leave undefined rests on a few of the people, and gets no interval.
        `rows` marks those that bear on the figure, where the others add nothing to it.
        """
        people = self.people if rows is None else len(np.unique(self._person[rows]))
        defined = values[1:][~np.isnan(values[1:])]
        if people < MIN_PEOPLE or len(defined) < (1 - _TAIL) * DRAWS:
            return Estimate(float(values[0]), np.nan, np.nan)
        tail = NormalDist().cdf(-_student(people - 1) * (people / (people - 1)) ** 0.5)
        return Estimate(float(values[0]), *np.quantile(defined, [tail, 1 - tail]).tolist())


@lru_cache(maxsize=4)
def _drawn(people: int) -> np.ndarray:
    """(resamples, people): how often each is drawn. With one person there is no other resample."""
    if people < 2:
        return np.ones((1, people))
    drawn = np.random.default_rng(0).multinomial(people, np.full(people, 1 / people), DRAWS)
    return np.vstack([np.ones(people), drawn])


def _student(freedom: int) -> float:
    """The upper quantile of Student's t, by Fisher's series: SciPy takes too long to import."""
    z = NormalDist().inv_cdf(1 - _TAIL)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))
