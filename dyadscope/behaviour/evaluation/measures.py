"""What labs analyse: how often and how long each behaviour occurs, in the time that could be coded."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dyadscope.events import Coding, Events
from dyadscope.spans import complement, covers, lengths, seconds_within


class Measures(NamedTuple):
    """One behaviour's count, duration, rate and latency in one recording.

    NaN is missing: there was no codable time, or no bout to measure, or the behaviour is a point.
    """

    codable_s: float
    events: float
    total_s: float
    proportion: float
    rate_per_min: float
    mean_bout_s: float
    latency_s: float


SUMMARY_COLUMNS = ["behaviour", "codable_s", "count", *Measures._fields[2:]]


def codable_clock(times: np.ndarray, codable: np.ndarray) -> np.ndarray:
    """The times on a clock that stands still outside the `codable` spans."""
    return seconds_within(np.column_stack([np.zeros_like(times), times]), codable).round(6)


def codable_bouts(events: Events, codable: np.ndarray) -> np.ndarray:
    """One behaviour's sorted spans, on the codable clock.

    A bout that runs up to uncoded time and one that runs on from it are one bout, as are bouts that overlap.
    So nothing that was entered in uncoded time can change the result.
    """
    clock = codable_clock(np.r_[events.spans.ravel(), codable[:, 1]], codable)
    spans, seams = clock[: events.spans.size].reshape(-1, 2), clock[events.spans.size :]
    kept = lengths(spans) > 0
    if (points := events.is_point).any():
        kept |= points & covers(codable, events.spans[:, 0])
    spans = spans[kept]
    if len(spans) < 2:
        return spans
    spans = spans[np.lexsort((spans[:, 1], spans[:, 0]))]
    starts, reach, lasts = spans[1:, 0], np.maximum.accumulate(spans[:, 1]), lengths(spans) > 0
    at_seam = seams[seams.searchsorted(starts).clip(max=len(seams) - 1)] == starts
    new = (starts > reach[:-1]) | (starts == reach[:-1]) & ~(at_seam & lasts[1:] & lasts[:-1])
    return np.column_stack([spans[np.r_[True, new], 0], reach[np.r_[new, True]]])


def measure(coding: Coding, duration: float, label: str, is_point: bool = False) -> Measures:
    codable = complement(coding.ignored(label), 0, duration)
    seconds = float(lengths(codable).sum())
    if not seconds:
        return Measures(0.0, *[math.nan] * 6)
    bouts = codable_bouts(coding.events.labelled(label), codable)
    count, total = len(bouts), math.nan if is_point else float(lengths(bouts).sum())
    mean, latency = (total / count, float(bouts[0, 0])) if count else (math.nan, math.nan)
    return Measures(seconds, count, total, total / seconds, 60 * count / seconds, mean, latency)


def summary_rows(
    coding: Coding, duration: float, behaviours: Sequence[str], points: Collection[str]
) -> Iterator[list[str | float]]:
    """A row of SUMMARY_COLUMNS for every behaviour, whether or not it occurs."""
    for label in behaviours:
        yield [label, *(round(value, 6) for value in measure(coding, duration, label, label in points))]
