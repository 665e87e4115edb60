"""From the log-odds of a participant's windows to one calibrated probability."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from dyadscope.gaze.preprocessing.windows import Windows

Vote = Literal["mean", "majority"]

_TYPICAL_LOG_ODDS = 2.5  # of a useful classifier: the size that calibration expects before it sees anyone
_LOG_SLOPES = np.linspace(-6, 3, 451)


def sigmoid(log_odds: np.ndarray | float) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))


def vote(log_odds: np.ndarray, rule: Vote) -> float:
    """Combine a participant's window log-odds into one score, positive for the case group.

    `majority` is the log-odds of the share of votes. The mean probability counts as one more,
    fractional vote, so it breaks a tie and can do nothing else.
    """
    log_odds = log_odds.astype(float)
    if rule == "mean":
        return float(log_odds.mean())
    votes = (log_odds > 0).sum() + sigmoid(log_odds).mean().clip(1e-6, 1 - 1e-6)
    return float(np.log(votes / (len(log_odds) + 1 - votes)))


def scores(windows: Windows, log_odds: np.ndarray, rule: Vote) -> dict[str, float]:
    return {person: vote(log_odds[own], rule) for person, own in windows.by_person()}


def fit_slope(
    validation: Mapping[str, float], labels: Mapping[str, bool], weights: np.ndarray | None = None
) -> float:
    """Calibrate the vote on the validation people.

    The factor that turns a score into log-odds: its likeliest value under a log-normal prior.
    A handful of validation people can set one number, and a positive factor changes no verdict.
    """
    margins = np.array([score if labels[person] else -score for person, score in validation.items()])
    weights = np.ones(len(margins)) if weights is None else weights
    size = np.sqrt(np.average(margins**2, weights=weights))
    slopes = np.exp(_LOG_SLOPES) * _TYPICAL_LOG_ODDS / max(size, 1e-6)
    cost = np.logaddexp(0, -slopes[:, None] * margins) @ weights + _LOG_SLOPES**2 / 2
    return float(slopes[cost.argmin()])
