"""Agreement between two coders' measures of the same recordings, and between their onsets."""

import numpy as np

from dyadscope.metrics.intervals import Resamples
from dyadscope.metrics.rates import ratio

_SAME_TIME_S = 5e-7


def icc(first: np.ndarray, second: np.ndarray, resamples: Resamples) -> np.ndarray:
    """Shrout and Fleiss's ICC(2,1): two-way random effects, absolute agreement, one coder's measure."""
    count, bias, spread = _moments(second - first, resamples)
    between = 2 * _moments((first + second) / 2, resamples)[2]
    coders, error = count * bias**2 / 2, spread / 2
    return ratio(between - error, (between + error + 2 * ratio(coders - error, count)).round(12))


def bland_altman(first: np.ndarray, second: np.ndarray, resamples: Resamples) -> dict[str, np.ndarray]:
    """The mean of second - first, and the limits within which 95 % of such differences should lie."""
    _, bias, spread = _moments(second - first, resamples)
    reach = 1.96 * np.sqrt(spread)
    return {"bias": bias, "lower_limit": bias - reach, "upper_limit": bias + reach}


def matched_onsets(first: np.ndarray, second: np.ndarray, tolerance: float) -> np.ndarray:
    """Which of the `first` onsets agree, one to one, with one of the `second`. Both are sorted."""
    reach = tolerance + _SAME_TIME_S
    earliest, stops = second.searchsorted(first - reach), second.searchsorted(first + reach, side="right")
    matched, free = [], 0
    for start, stop in zip(earliest.tolist(), stops.tolist(), strict=True):
        free = max(free, start)
        matched.append(free < stop)
        free += free < stop
    return np.array(matched, dtype=bool)


def _moments(values: np.ndarray, resamples: Resamples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The count, the mean and the variance in each resample."""
    centre = np.median(values) if len(values) else 0.0  # so that the squares cancel with little loss
    count, total, squares = resamples.total((values[:, None] - centre) ** np.arange(3)).T
    mean = ratio(total, count)
    return count, centre + mean, ratio((squares - total * mean).clip(0), (count - 1).clip(0))
