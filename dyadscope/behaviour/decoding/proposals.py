"""From each step's proposal to a short list of candidate bouts. Positions are in steps."""

import numpy as np

from dyadscope.behaviour.decoding.nms import neighbours
from dyadscope.spans import iou, lengths, means_within, runs

# Proposals are twins when both ends agree to within this share of their length.
_TWIN_SHARE = 0.2
# The powers with which each kind of support enters a score.
_VOTE_WEIGHT = 0.35
_BOUNDARY_WEIGHT = 0.2


def proposed(scores: np.ndarray, distances: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Spans and scores of the steps that score above `floor`, from one behaviour's outputs."""
    steps = np.flatnonzero(scores > floor)
    spans = np.column_stack([steps - distances[steps, 0], steps + distances[steps, 1]])
    forwards = lengths(spans) > 0
    return spans[forwards], scores[steps[forwards]].astype(float)


def positive_runs(presence: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Each run of positive steps, scored by its mean probability."""
    bounds = runs(presence >= threshold)
    return bounds - 0.5, means_within(presence, bounds)


def vote(spans: np.ndarray, scores: np.ndarray, agreement: float) -> tuple[np.ndarray, np.ndarray]:
    """Move each span to the mean of those that overlap it by `agreement`, and score it by their support.

    Every step of a long bout proposes nearly the same span. Such twins are merged first,
    which keeps the number of overlapping pairs in proportion to the recording's length.
    """
    scale = np.floor(np.log2(lengths(spans).clip(min=1)))
    starts, ends = np.floor(spans / (_TWIN_SHARE * 2 ** scale[:, None])).astype(np.int64).T
    _, twin = np.unique((starts * 64 + ends - starts) * 64 + scale.astype(np.int64), return_inverse=True)
    spans, weights = _weighted_means(twin, spans, scores)
    best = np.zeros(len(spans))
    np.maximum.at(best, twin, scores)

    first, second = neighbours(spans)
    agree, own = iou(spans[first], spans[second]) >= agreement, np.arange(len(spans))
    voters, candidates = np.r_[first[agree], second[agree], own], np.r_[second[agree], first[agree], own]
    spans, votes = _weighted_means(candidates, spans[voters], weights[voters])
    return spans, best * (votes / best / lengths(spans)).clip(max=1) ** _VOTE_WEIGHT


def boundary_support(spans: np.ndarray, boundaries: np.ndarray) -> np.ndarray:
    """A factor up to 1: how likely a start and an end are near each span's own. boundaries: (steps, 2)."""
    margin, edges = (_TWIN_SHARE * lengths(spans)).clip(min=1), np.arange(len(boundaries) + 1) - 0.5
    support = np.ones(len(spans))
    for side, probability in zip(spans.T, boundaries.T, strict=True):
        total = np.r_[0, np.cumsum(probability, dtype=float)]
        support *= (np.interp(side + margin, edges, total) - np.interp(side - margin, edges, total)).clip(
            1e-3, 1
        )
    return support**_BOUNDARY_WEIGHT


def _weighted_means(
    groups: np.ndarray, spans: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    totals = np.bincount(groups, weights)
    sums = np.column_stack([np.bincount(groups, weights * edge) for edge in spans.T])
    return sums / totals[:, None], totals
