"""Refusing a tracker's clock that cannot be right, before any memory is spent on the time that it spans."""

from collections.abc import Sequence

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.gaze.samples import GazeSamples

MAX_HOURS = 24  # of one participant
MAX_GAPS_S = 3600  # without rows, unless the rows cover more

_FASTEST_HZ = 4000
_STAMP_S = 0.0015  # a fast tracker's samples may well share a millisecond
_CLASHING = 0.2  # of the samples


def checked_seconds(recordings: Sequence[GazeSamples]) -> float:
    """How long one participant's recordings last in all."""
    seconds = sum(map(_checked_span, recordings))
    require(
        seconds <= MAX_HOURS * 3600,
        f"{recordings[0].source}: the gaze spans {seconds / 3600:.0f} hours, and the limit is {MAX_HOURS}. "
        "Check its time column.",
    )
    return seconds


def require_filled(time_s: np.ndarray, source: object) -> None:
    """Refuse a recording with long gaps in its clock.

    A stray time, or a second session in the same file, would count as hours of lost gaze.
    """
    intervals = np.diff(time_s)
    gaps = intervals[intervals > 1].sum()
    if gaps > max(MAX_GAPS_S, intervals.sum() - gaps):
        before, after = time_s[intervals.argmax() :][:2]
        raise InputError(
            f"{source}: no rows cover {gaps / 3600:.1f} hours, and the longest gap is from {before:.1f} to "
            f"{after:.1f} s. Correct the times, or keep each session apart."
        )


def _checked_span(samples: GazeSamples) -> float:
    source, intervals = samples.source, np.diff(samples.time_s)
    require(intervals.any(), f"{source}: the recording has only one moment. Check its time column.")
    typical = float(np.median(intervals[intervals > 0]))
    require(
        typical < 1,
        f"{source}: samples are {typical:g} s apart. Give time in seconds, and a row to each sample, "
        "not each look.",
    )
    require(
        typical >= 1 / _FASTEST_HZ,
        f"{source}: the times imply {1 / typical:,.0f} samples a second. Check the unit of time.",
    )
    require_filled(samples.time_s, source)
    gaze = samples.regions if samples.x is None else np.nan_to_num(samples.x)
    clashes = (intervals == 0) & (np.diff(np.asarray(gaze)) != 0)
    require(
        typical < _STAMP_S or clashes.mean() < _CLASHING,
        f"{source}: {clashes.mean():.0%} of the rows repeat a time with another gaze, first at "
        f"{samples.time_s[clashes.argmax()]:g} s. Keep one eye, name each person in a `participant` column, "
        "or save the times with all of their digits.",
    )
    return float(intervals.sum())
