"""What a coder, human or model, says of one recording."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from dyadscope.spans import as_spans, covers, intersection, merge

# A point has no length to learn or to overlap, so it is trained and scored as a bout this long.
POINT_S = 1.0
# Coding tools stop a little after the video does. Anything further is a wrong file or a wrong unit.
OVERRUN_S = 1.0
CANT_TELL = "cant_tell"  # the label of time that was watched, and could not be coded
ANY = ""  # as a key among behaviours: each one that has no entry of its own


def cant_tell_label(behaviour: str) -> str:
    """The label of time in which one behaviour, or ANY, could not be coded."""
    return f"{CANT_TELL}_{behaviour}" if behaviour else CANT_TELL


def hidden_by(label: str) -> str | None:
    """The behaviour, or ANY, of a `cant_tell_label`. None for other labels."""
    return label[len(CANT_TELL) + 1 :] if f"{label}_".startswith(f"{CANT_TELL}_") else None


class CodedBy(StrEnum):
    """Who made a coding."""

    PERSON = "person"
    CORRECTED = "person from pre-codes"
    MODEL = "model"  # pre-codes that nobody has changed


@dataclass(frozen=True, eq=False)
class Events:
    """Events as columns. A point's span ends where it starts, and a human's score is 1."""

    labels: np.ndarray  # (n,) text
    spans: np.ndarray  # (n, 2) seconds on the recording's clock
    scores: np.ndarray  # (n,)

    @classmethod
    def of(cls, labels: ArrayLike = (), spans: ArrayLike = (), scores: ArrayLike = 1.0) -> Self:
        """One label or one score stands for every event."""
        spans = as_spans(spans)
        return cls(
            np.broadcast_to(np.asarray(labels, dtype=str), len(spans)),
            spans,
            np.broadcast_to(np.asarray(scores, dtype=float), len(spans)),
        )

    @classmethod
    def join(cls, parts: Iterable["Events"]) -> Self:
        parts = [cls.of(), *parts]
        return cls(
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.spans for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: np.ndarray | slice) -> "Events":
        return Events(self.labels[rows], self.spans[rows], self.scores[rows])

    @property
    def is_point(self) -> np.ndarray:
        return self.spans[:, 0] == self.spans[:, 1]

    @property
    def is_ranking(self) -> bool:
        """Whether these are overlapping, scored candidates, and not final bouts."""
        ordered = self[np.lexsort((self.spans[:, 0], self.labels))]
        later, earlier = ordered[1:], ordered[:-1]
        overlap = (later.labels == earlier.labels) & (later.spans[:, 0] < earlier.spans[:, 1])
        return bool((overlap & (later.scores != earlier.scores)).any())

    def labelled(self, label: str) -> "Events":
        return self[self.labels == label]

    def spans_by_label(self) -> dict[str, np.ndarray]:
        return {label: self.labelled(label).spans for label in np.unique(self.labels).tolist()}

    def in_time_order(self) -> "Events":
        return self[np.lexsort((self.labels, self.spans[:, 1], self.spans[:, 0]))]

    def widened(self) -> "Events":
        """The same events, with each point a bout of POINT_S centred on it."""
        return replace(self, spans=self.spans + np.outer(self.is_point, [-POINT_S / 2, POINT_S / 2]))

    def rows(self) -> Iterable[tuple[str, float, float, float]]:
        """(label, start, end, score) for each event."""
        starts, ends = self.spans.T.tolist()
        return zip(self.labels.tolist(), starts, ends, self.scores.tolist(), strict=True)


@dataclass(frozen=True, eq=False)
class Coding:
    """One coder's events. `ignore` is time that was not coded, which is never "no behaviour"."""

    events: Events
    ignore: np.ndarray = field(default_factory=as_spans)
    duration: float | None = None  # of the recording, where the file says
    # Where "can't tell" is coded for single behaviours: each one's own uncoded time. `ignore` holds them all.
    ignore_by_label: dict[str, np.ndarray] = field(default_factory=dict)
    coded_by: CodedBy = CodedBy.PERSON
    # For each behaviour, the part of its uncoded time that was watched.
    unclear: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def length(self) -> float:
        """The duration where it is stated, and otherwise the time of the farthest event."""
        return self.duration or float(np.abs(self.events.widened().spans).max(initial=0))

    def ignored(self, label: str) -> np.ndarray:
        return self.ignore_by_label.get(label, self.ignore_by_label.get(ANY, self.ignore))

    def cant_tell(self, label: str) -> np.ndarray:
        """The part of `ignored(label)` in which the coder watched, and could not tell."""
        return intersection(self.unclear.get(label, self.unclear.get(ANY, as_spans())), self.ignored(label))

    def with_cant_tell(self, spans: Mapping[str, np.ndarray]) -> Self:
        """Add time in which single behaviours could not be coded, or all of them under the key ANY."""
        if not spans:
            return self

        def added(label: str) -> np.ndarray:
            return np.r_[spans.get(ANY, as_spans()), spans.get(label, as_spans())]

        labels = sorted({ANY, *spans, *self.ignore_by_label, *self.unclear})
        ignored = {label: merge(np.r_[self.ignored(label), added(label)]) for label in labels}
        return replace(
            self,
            ignore=merge(np.vstack([*ignored.values()])),
            ignore_by_label=ignored if labels[1:] else {},
            unclear={label: merge(np.r_[self.cant_tell(label), added(label)]) for label in labels},
        )

    def with_labels_read(self, behaviours: Collection[str] = ()) -> Self:
        """Turn the events that have a `cant_tell_label` into such time. `behaviours` stay events."""
        labels = set(self.events.labels.tolist()) - set(behaviours)
        hides = {label: hidden for label in labels if (hidden := hidden_by(label)) is not None}
        spans = {hidden: self.events.labelled(label).widened().spans for label, hidden in hides.items()}
        events = self.events[~np.isin(self.events.labels, [*hides])] if hides else self.events
        return replace(self, events=events).with_cant_tell(spans)

    def later(self, seconds: float) -> Self:
        """The coding on a clock that starts `seconds` earlier. Any time that this adds is uncoded."""

        def uncoded(spans: np.ndarray) -> np.ndarray:
            return merge(np.vstack([as_spans([0, seconds]), spans + seconds]))

        return replace(
            self,
            events=replace(self.events, spans=self.events.spans + seconds),
            ignore=uncoded(self.ignore),
            ignore_by_label={label: uncoded(spans) for label, spans in self.ignore_by_label.items()},
            unclear={label: spans + seconds for label, spans in self.unclear.items()},
            duration=self.duration and self.duration + seconds,
        )

    @property
    def differs_by_behaviour(self) -> bool:
        """Whether some time was coded for one behaviour and not for another."""
        shared = merge(self.ignore)
        return any(not np.array_equal(merge(own), shared) for own in self.ignore_by_label.values())

    def coded_events(self) -> Events:
        """The events, each trimmed to its own behaviour's coded time, less those wholly outside it."""
        if not self.ignore_by_label:
            spans, kept = trimmed(self.events.spans, self.ignore)
        else:
            spans, kept = np.empty_like(self.events.spans), np.empty(len(self.events), bool)
            for label in np.unique(self.events.labels).tolist():
                rows = self.events.labels == label
                spans[rows], kept[rows] = trimmed(self.events.spans[rows], self.ignored(label))
        return replace(self.events, spans=spans)[kept]


def trimmed(spans: np.ndarray, uncoded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spans with their ends moved out of uncoded time, and whether anything is left of each."""
    edges = merge(uncoded).ravel()
    if not len(edges):
        return spans, np.ones(len(spans), bool)
    starts, ends = spans.T
    points = starts == ends
    after, before = np.searchsorted(edges, starts, side="right"), np.searchsorted(edges, ends)
    starts = np.where(after % 2, edges[after.clip(max=len(edges) - 1)], starts)
    ends = np.where(before % 2, edges[before - 1], ends)
    kept = np.where(points, ~covers(uncoded, spans[:, 0]), starts < ends)
    return np.where(points[:, None], spans, np.column_stack([starts, ends])), kept


def by_uncoded_time(events: Events, coding: Coding) -> Iterator[Coding]:
    """The events in groups, each with the time that `coding` leaves out for it."""
    if not coding.ignore_by_label:
        yield Coding(events, coding.ignore)
        return
    for label in np.unique(events.labels).tolist():
        yield Coding(events.labelled(label), coding.ignored(label))
