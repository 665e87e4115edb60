"""Non-maximum suppression: hard, linear or Gaussian (Bodla et al. 2017)."""

from typing import Literal

import numpy as np

from dyadscope.spans import index_ranges, iou

Method = Literal["hard", "linear", "gaussian"]


def suppress(
    spans: np.ndarray, scores: np.ndarray, method: Method, strength: float, floor: float
) -> np.ndarray:
    """The score of each span after suppression, or 0 where it fell to `floor` or below.

    `strength` is the t-IoU above which `hard` and `linear` act, and the sigma of `gaussian`.
    The result is that of taking spans one at a time, best first. But a span that beats all its remaining
    neighbours is sure to be taken before them, so each round takes every such span at once.
    """
    first, second = neighbours(spans)
    overlap = iou(spans[first], spans[second])
    if method == "gaussian":
        decay = np.exp(-(overlap**2) / strength)
    else:
        decay = np.where(overlap > strength, 0.0 if method == "hard" else 1 - overlap, 1.0)
    acts = decay < 1
    first, second, decay = first[acts], second[acts], decay[acts]

    scores = scores.astype(float)
    waiting = scores > floor
    while waiting.any():
        live = np.flatnonzero(waiting[first] & waiting[second])
        first, second, decay = first[live], second[live], decay[live]
        first_wins = scores[first] >= scores[second]
        winner, loser = np.where(first_wins, first, second), np.where(first_wins, second, first)
        waiting = np.zeros_like(waiting)
        waiting[loser] = True
        by_taken = np.flatnonzero(~waiting[winner])
        np.multiply.at(scores, loser[by_taken], decay[by_taken])
        waiting &= scores > floor
    return np.where(scores > floor, scores, 0.0)


def neighbours(spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of overlapping spans once, the earlier (then the shorter) first."""
    order = np.lexsort((spans[:, 1], spans[:, 0]))
    starts, ends = spans[order].T
    earlier, later = index_ranges(np.arange(1, len(spans) + 1), np.asarray(starts.searchsorted(ends)))
    return order[earlier], order[later]
