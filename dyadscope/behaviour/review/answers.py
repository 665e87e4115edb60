"""What the queue asks, and what a person answers. Times are on the recording's clock."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from dyadscope.events import CANT_TELL, Events, cant_tell_label
from dyadscope.spans import covers, difference, index_ranges, merge


class Span(NamedTuple):
    recording: str
    start: float
    end: float


class Ask(NamedTuple):
    span: Span
    blind: bool = False  # drawn at random, and to be shown without the model's codes
    passed: tuple[Span, ...] = ()  # earlier blind spans that ranked above this one, and needed no second look


class Answer(NamedTuple):
    """Both sets of events give "can't tell" as files do, by a `cant_tell_label`. Only the span counts."""

    ask: Ask
    events: Events
    offered: Events | None = None  # the codes that the person was shown


def within(events: Events, spans: np.ndarray) -> Events:
    """The events, cut to the spans."""
    spans, states = merge(spans), events[~events.is_point]
    first = np.searchsorted(spans[:, 1], states.spans[:, 0], side="right")
    rows, at = index_ranges(first, np.searchsorted(spans[:, 0], states.spans[:, 1]))
    cut = Events.of(states.labels[rows], states.spans[rows].clip(spans[at, :1], spans[at, 1:]))
    return Events.join([cut, events[events.is_point & covers(spans, events.spans[:, 0])]])


def as_onsets(events: Events, points: Collection[str]) -> Events:
    """The events, with each of a point behaviour at its start."""
    is_point = np.isin(events.labels, [*points])[:, None]
    return Events.of(events.labels, np.where(is_point, events.spans[:, :1], events.spans))


def unclear(events: Events, label: str) -> np.ndarray:
    """The time in which a behaviour could not be told."""
    return merge(events.spans[(events.labels == CANT_TELL) | (events.labels == cant_tell_label(label))])


def present(events: Events, label: str) -> np.ndarray:
    """The time in which a behaviour holds. A point counts as the bout that it is scored as."""
    return difference(events.labelled(label).widened().spans, unclear(events, label))
