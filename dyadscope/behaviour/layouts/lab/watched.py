"""Signs that a coder watched only part of a recording."""

from typing import NamedTuple

import numpy as np

from dyadscope.codes.observations import Observation
from dyadscope.events import POINT_S, Coding, Events
from dyadscope.spans import as_spans, complement, lengths, merge, seconds_within

FEWEST_CODES = 8  # fewer say nothing of how dense the coding is
_SHORTEST_S = 15.0
_LEAST_SHARE = 0.2  # of the recording, for all long silences together
_FEWEST_CYCLES = 5
_CYCLES_S = np.arange(20, 901, 5)  # of watching and not watching, in time sampling
_STANDS_OUT = 5.0  # times the longest ordinary pause, as behaviour comes in bursts
_CHANCE = 1e-4
_FEWEST_MISSED = 3
_CHANCE_OF_MISSES = 0.05


class Silence(NamedTuple):
    start: float
    end: float


def spans_of(observation: Observation) -> np.ndarray:
    codes = observation.codes
    return np.column_stack([[code.start for code in codes], [code.end for code in codes]]).astype(float)


def certain_block(spans: np.ndarray, start: float, end: float) -> tuple[float, float] | None:
    """Find a stretch that states fill one after another. One long state with events in it does not count."""
    block = _block(spans, start, end)
    if block and _block(spans[lengths(spans) < (block[1] - block[0]) / 2], start, end) == block:
        return block
    return None


def long_silences(spans: np.ndarray, start: float, end: float) -> list[Silence]:
    """The stretches with no code that are too long to be chance, given the pauses in the rest."""
    spans = spans[(spans[:, 1] >= start) & (spans[:, 0] <= end)]
    count = len(set(spans[:, 0].tolist()))
    if count < FEWEST_CODES or _is_spread(spans, start, end):
        return []
    pauses = complement(spans + np.array([0, 1e-3]), start, end)  # a point ends a pause too
    pauses = pauses[np.argsort(-lengths(pauses))]
    seconds = [*lengths(pauses).tolist(), 0.0]
    long, remaining = sum(one >= _SHORTEST_S for one in seconds), np.cumsum(seconds[::-1])[::-1].tolist()
    for taken in range(min(long, count // 4), 0, -1):
        shortest, ordinary = seconds[taken - 1], remaining[taken]
        # The chance that events at random leave a pause as long as the shortest of these.
        chance = (count + 1) * (ordinary / (ordinary + shortest)) ** (count - taken + 1)
        if (
            shortest >= _STANDS_OUT * seconds[taken]
            and remaining[0] - ordinary >= _LEAST_SHARE * (end - start)
            and chance < _CHANCE
        ):
            return sorted(Silence(*pause) for pause in pauses[:taken].tolist())
    if _is_time_sampled(spans[:, 0], pauses[:long]):
        return sorted(Silence(*pause) for pause in pauses[:long].tolist())
    if block := _block(spans, start, end):
        return [Silence(*pause) for pause in complement(as_spans(block), start, end).tolist()]
    return []


def missed_stretch(coding: Coding, other: Coding, duration: float) -> Silence | None:
    """A stretch in which `coding` has nothing, while the other coder has too many events to be missed."""
    theirs = Events.join(
        Coding(other.events.labelled(label), coding.ignored(label)).coded_events()
        for label in np.unique(other.events.labels).tolist()
    ).widened()
    marked = coding.events.spans + np.array([-POINT_S / 2, POINT_S / 2])
    pauses = complement(marked, 0, duration)
    missed = theirs.spans[seconds_within(theirs.spans, marked) == 0]
    if len(missed) < _FEWEST_MISSED or not len(pauses):
        return None
    counts = np.bincount(np.searchsorted(pauses[:, 0], missed.mean(axis=1), side="right").clip(min=1) - 1)
    run = int(counts.max())
    others = len(theirs) - run
    miss_rate = (len(missed) - run + 0.5) / (others + 1)
    if run >= max(_FEWEST_MISSED, len(theirs) / 10) and (others + 1) * miss_rate**run < _CHANCE_OF_MISSES:
        return Silence(*pauses[counts.argmax()].tolist())
    return None


def in_words(silences: list[Silence]) -> str:
    listed = " or ".join(f"from {start:.0f} to {end:.0f} s" for start, end in silences[:3])
    return f"{listed} (such silences: {len(silences)})" if silences[3:] else listed


def window_request(start: float, end: float) -> str:
    return (
        f"Give coded_start and coded_end in recordings.csv: the stretch that was watched, or {start:.10g} "
        f"and {end:.10g} if all of it was. Mark several stretches with a `window` code."
    )


def _is_spread(spans: np.ndarray, start: float, end: float) -> bool:
    """A quick test that most codings pass: codes come near both ends, and no pause is long."""
    onsets, offsets = np.sort(spans, axis=0).T
    pauses = onsets[1:] - offsets[:-1]
    margins = onsets[0] - start, end - offsets[-1]
    silent = sum(one for one in (*pauses.tolist(), *margins) if one >= _SHORTEST_S)
    return bool(silent < _LEAST_SHARE * (end - start) and sum(margins) <= _margin(start, end))


def _is_time_sampled(onsets: np.ndarray, silences: np.ndarray) -> bool:
    """Whether the runs of codes between the silences keep to the same part of a fixed cycle."""
    onsets = np.sort(onsets)
    runs = [run for run in np.split(onsets, np.searchsorted(onsets, np.sort(silences[:, 0]))) if len(run)]
    if len(runs) < _FEWEST_CYCLES:
        return False
    width = np.median([np.ptp(run) for run in runs])
    for cycle in _CYCLES_S:
        phases = np.unique((onsets % cycle).round(2))
        unwatched = np.diff(phases, append=phases[0] + cycle).max()
        room = cycle - unwatched - width  # in which a run could move, and stay in the watched part
        # One code in each cycle, or the same few, is a rhythm of the task.
        if unwatched >= _SHORTEST_S and room >= 0 and len(phases) >= 2 * len(runs):
            chance = len(_CYCLES_S) * len(runs) * ((room + 1) / cycle) ** (len(runs) - 1)
            if chance < _CHANCE:
                return True
    return False


def _margin(start: float, end: float) -> float:
    """The most that an unbroken block leaves empty, and still counts as the whole."""
    return max(5, 0.1 * (end - start))


def _block(spans: np.ndarray, start: float, end: float) -> tuple[float, float] | None:
    filled = merge(spans)
    if len(spans) < 10 or not len(filled):
        return None
    first, last = float(filled[0, 0]), float(filled[-1, 1])
    unbroken = lengths(filled).sum() > 0.98 * (last - first)
    return (first, last) if unbroken and end - start - (last - first) > _margin(start, end) else None
