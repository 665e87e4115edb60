"""95 % intervals from resampling people, since one person's recordings and tests are not independent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

DRAWS = 1000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def person_weights(people: Sequence[str], draws: int = DRAWS) -> np.ndarray:
    """(1 + draws, rows): how often each row counts in each resample, given the person behind each row.

    The first resample is the data as it is. With one person there is no other.
    """
    names, person = np.unique(np.asarray(people, dtype=str), return_inverse=True)
    count = len(names)
    if count < 2:
        return np.ones((1, len(people)))
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), draws)
    return np.vstack([np.ones(count), drawn])[:, person]


def estimate(values: np.ndarray) -> Estimate:
    """A figure and its percentile interval, from its value under each row of `person_weights`."""
    defined = values[1:][~np.isnan(values[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return Estimate(float(values[0]), float(low), float(high))
