"""Arithmetic on stretches of time. Spans are (n, 2) arrays of start and end, closed at the start only."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike


def as_spans(pairs: ArrayLike = ()) -> np.ndarray:
    return np.asarray(pairs, dtype=float).reshape(-1, 2)


def lengths(spans: np.ndarray) -> np.ndarray:
    return spans[:, 1] - spans[:, 0]


def merge(spans: np.ndarray) -> np.ndarray:
    """The same time as sorted spans that neither overlap nor touch."""
    spans = spans[lengths(spans) > 0]
    if not len(spans):
        return spans
    spans = spans[np.argsort(spans[:, 0])]
    reach = np.maximum.accumulate(spans[:, 1])
    gap = spans[1:, 0] > reach[:-1]
    return np.column_stack([spans[np.r_[True, gap], 0], reach[np.r_[gap, True]]])


def complement(spans: np.ndarray, start: float, end: float) -> np.ndarray:
    """The time from `start` to `end` that no span covers."""
    gaps = np.r_[start, merge(spans).ravel().clip(start, end), end].reshape(-1, 2)
    return gaps[lengths(gaps) > 0]


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The time that both cover, as sorted spans that do not overlap."""
    a, b = merge(a), merge(b)
    i, j = index_ranges(np.searchsorted(b[:, 1], a[:, 0], side="right"), np.searchsorted(b[:, 0], a[:, 1]))
    return np.column_stack([np.maximum(a[i, 0], b[j, 0]), np.minimum(a[i, 1], b[j, 1])])


def difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The time that `a` covers and `b` does not."""
    return intersection(a, complement(b, a.min(initial=0), a.max(initial=0)))


def covers(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each time lies in a span."""
    return np.searchsorted(merge(spans).ravel(), times, side="right") % 2 == 1


def seconds_within(spans: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """How much of each span lies in `cover`."""
    cover = merge(cover)
    if not len(cover):
        return np.zeros(len(spans))
    so_far = np.r_[0, np.cumsum(lengths(cover))].repeat(2)[1:-1]
    return lengths(np.interp(spans, cover.ravel(), so_far))


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union, row by row."""
    shared = (np.minimum(a[:, 1], b[:, 1]) - np.maximum(a[:, 0], b[:, 0])).clip(0)
    union = lengths(a) + lengths(b) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def overlapping_pairs(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows i of `a` and j of `b` that overlap, at a cost that follows the number of such pairs."""
    i, j = _starting_within(a, b, "left")
    later_j, later_i = _starting_within(b, a, "right")
    return np.r_[i, later_i], np.r_[j, later_j]


def index_ranges(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (row, index) with first[row] <= index < stop[row]."""
    counts = (stop - first).clip(0)
    rows = np.repeat(np.arange(len(first)), counts)
    return rows, np.arange(len(rows)) + np.repeat(first - (np.cumsum(counts) - counts), counts)


def runs(active: np.ndarray) -> np.ndarray:
    """(n, 2) indices of each run of True: its first, and one past its last."""
    return np.flatnonzero(np.diff(active, prepend=False, append=False)).reshape(-1, 2)


def means_within(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The mean of values[first:stop] for each row of `bounds`, or 0 where that is empty."""
    return lengths(np.r_[0, np.cumsum(values, dtype=float)][bounds]) / lengths(bounds).clip(min=1)


def _starting_within(
    outer: np.ndarray, inner: np.ndarray, side: Literal["left", "right"]
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(inner[:, 0], kind="stable")
    starts = inner[order, 0]
    first = np.searchsorted(starts, outer[:, 0], side=side)
    rows, indices = index_ranges(first, np.searchsorted(starts, outer[:, 1]))
    return rows, order[indices]
