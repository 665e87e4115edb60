"""Two codings of many recordings, counted against each other in the time that both could code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dyadscope.behaviour.evaluation.measures import codable_bouts, codable_clock
from dyadscope.behaviour.study import Recording
from dyadscope.errors import require
from dyadscope.events import POINT_S, Coding, Events
from dyadscope.limits import RECORDING_S
from dyadscope.metrics.agreement import matched_onsets
from dyadscope.metrics.rates import outcomes_of
from dyadscope.spans import as_spans, complement, covers, intersection, lengths, merge


@dataclass(frozen=True)
class Tally:
    """One behaviour's agreement counts, with a row for each recording in which it could be coded."""

    recordings: np.ndarray  # (n,) index of each row's recording
    people: np.ndarray  # (n,) who is resampled: the family, or else the subject
    subjects: np.ndarray  # (n,)
    seconds: np.ndarray  # (n,) codable by all
    bins: np.ndarray  # (n, 4) as `count_outcomes` orders them
    onsets: np.ndarray  # (n, 4)
    counts: np.ndarray  # (n, 2) the reference's and the other's
    durations: np.ndarray  # (n, 2)

    def __getitem__(self, rows: np.ndarray) -> "Tally":
        return Tally(*(values[rows] for values in vars(self).values()))


def tally(
    recordings: Sequence[Recording],
    others: Sequence[Coding],
    behaviours: Sequence[str],
    bin_s: float,
    tolerance_s: float,
) -> dict[str, Tally]:
    """Count the agreement between each recording's own coding and its entry in `others`."""
    require(
        0 < bin_s <= RECORDING_S and 0 < tolerance_s <= RECORDING_S,
        "Give a bin and a tolerance above 0, in seconds.",
    )
    chain = _Chain(recordings, 2 * tolerance_s)
    sides = [item.coding for item in recordings], others
    events = [chain.events(codings) for codings in sides]
    people, tallies = np.array([item.person for item in recordings], dtype=str), {}
    subjects = np.array([item.subject for item in recordings], dtype=str)
    for label in behaviours:
        ignored = np.vstack([chain.place([coding.ignored(label) for coding in codings]) for codings in sides])
        codable = intersection(chain.spans, complement(ignored, 0, chain.starts[-1]))
        seconds = chain.total(codable[:, 0], lengths(codable))
        own = [side.labelled(label) for side in events]
        columns = _bins(chain, own, codable, bin_s), *_bouts(chain, own, codable, seconds, tolerance_s)
        tallies[label] = Tally(np.arange(len(people)), people, subjects, seconds, *columns)[seconds > 0]
    return tallies


class _Chain:
    """Recordings laid end to end, so that one pass counts them all.

    After each comes a spacer with no events, which keeps recordings apart where the clock skips uncoded time.
    """

    def __init__(self, recordings: Sequence[Recording], spacer_s: float) -> None:
        self.durations = np.array([item.duration for item in recordings], dtype=float)
        longest = self.durations.max(initial=0)
        require(longest <= RECORDING_S, f"{longest:g} s is too long for a recording. Check the unit.")
        self.starts = np.r_[0, np.cumsum(np.ceil(self.durations + spacer_s + 5 * POINT_S))]
        self.spans = np.column_stack([self.starts[:-1], self.starts[:-1] + self.durations])
        self.spacers = np.column_stack([self.spans[:, 1], self.starts[1:]]) + np.array([2, -2]) * POINT_S

    def place(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Each recording's spans on the chain. What overruns a recording stops short of the spacers."""
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])[:, None]
        spans = np.concatenate([as_spans(), *parts])
        return spans.clip(-POINT_S, self.durations[owners] + POINT_S) + self.starts[owners]

    def events(self, codings: Sequence[Coding]) -> Events:
        parts = [coding.events for coding in codings]
        return replace(Events.join(parts), spans=self.place([part.spans for part in parts]))

    def total(
        self, times: np.ndarray, amounts: np.ndarray | None = None, starts: np.ndarray | None = None
    ) -> np.ndarray:
        """(recordings,): amounts summed by the recording of each time, on the clock of `starts`."""
        owners = (self.starts if starts is None else starts).searchsorted(times, side="right") - 1
        return np.bincount(owners, amounts, len(self.durations)).astype(float)


def _bins(chain: _Chain, sides: Sequence[Events], codable: np.ndarray, bin_s: float) -> np.ndarray:
    """A bin is judged at its centre. There, a point counts as a bout of POINT_S."""

    def centres_in(spans: np.ndarray) -> np.ndarray:
        starts = chain.starts[chain.starts.searchsorted(spans[:, :1], side="right") - 1]
        return chain.total(spans[:, 0], lengths(np.ceil(((spans - starts) / bin_s - 0.5).round(6))))

    first, second = (
        intersection(side[~side.is_point | covers(codable, side.spans[:, 0])].widened().spans, codable)
        for side in sides
    )
    return outcomes_of(*map(centres_in, (intersection(first, second), first, second, codable)))


def _bouts(
    chain: _Chain, sides: Sequence[Events], codable: np.ndarray, seconds: np.ndarray, tolerance_s: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outcomes of onsets, then each side's counts and durations.

    An onset has a slot of twice the tolerance to hit, and the slots left over are agreements that nothing
    began. So unrelated coders score about 0.
    """
    running = merge(np.r_[codable, chain.spacers])
    starts = codable_clock(chain.starts, running)
    first, second = bouts = [codable_bouts(side, running) for side in sides]
    matched = chain.total(first[:, 0], matched_onsets(first[:, 0], second[:, 0], tolerance_s), starts)
    counts = np.column_stack([chain.total(side[:, 0], None, starts) for side in bouts])
    durations = np.column_stack([chain.total(side[:, 0], lengths(side), starts) for side in bouts])
    onsets = outcomes_of(matched, counts[:, 0], counts[:, 1], seconds / (2 * tolerance_s))
    return onsets, counts, durations.round(6)
