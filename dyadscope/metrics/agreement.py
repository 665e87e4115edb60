"""Agreement between two coders' measures of the same recordings, and between their onsets.

`weights` is (resamples, recordings): how often each recording counts in each resample.
"""

import numpy as np

from dyadscope.metrics.rates import ratio


def icc(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Shrout and Fleiss's ICC(2,1): two-way random effects, absolute agreement, one coder's measure."""
    count = weights.sum(axis=1)
    bias, spread = _mean_and_variance(second - first, weights)
    between = 2 * _mean_and_variance((first + second) / 2, weights)[1]
    coders, error = count * bias**2 / 2, spread / 2
    return ratio(between - error, (between + error + 2 * ratio(coders - error, count)).round(12))


def bland_altman(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> dict[str, np.ndarray]:
    """The mean of second - first, and the limits within which 95 % of such differences should lie."""
    bias, spread = _mean_and_variance(second - first, weights)
    reach = 1.96 * np.sqrt(spread)
    return {"bias": bias, "lower_limit": bias - reach, "upper_limit": bias + reach}


def onset_outcomes(first: np.ndarray, second: np.ndarray, seconds: float, tolerance: float) -> np.ndarray:
    """The two-by-two table of event-based kappa, as `count_outcomes` orders it, from sorted onsets.

    Onsets agree, one to one, within `tolerance`. An onset thus has a slot of twice the tolerance to hit, and
    the slots left over are agreements that nothing began. Unrelated coders score about 0.
    """
    matched = at = 0
    others = second.tolist()
    for onset in first.tolist():
        while at < len(others) and others[at] < onset - tolerance - 1e-9:
            at += 1
        if at < len(others) and others[at] <= onset + tolerance + 1e-9:
            matched, at = matched + 1, at + 1
    extra, missed = len(second) - matched, len(first) - matched
    return np.array([matched, extra, max(seconds / (2 * tolerance) - matched - extra - missed, 0), missed])


def _mean_and_variance(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = weights.sum(axis=1)
    mean = ratio(weights @ values, count)
    squares = (weights * (values - mean[:, None]) ** 2).sum(axis=1)
    return mean, ratio(squares, (count - 1).clip(0))
