"""A review in which a finished coding answers for the person."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dyadscope.behaviour.review.answers import Answer
from dyadscope.behaviour.review.queue import ReviewQueue
from dyadscope.events import Coding, Events, cant_tell_label


def entries_of(coding: Coding, behaviours: Sequence[str]) -> Events:
    """A coding's events of these behaviours, with all its uncoded time as "can't tell"."""
    hidden = (Events.of(cant_tell_label(label), coding.ignored(label)) for label in behaviours)
    return Events.join(
        [coding.events[np.isin(coding.events.labels, behaviours)], *(one[~one.is_point] for one in hidden)]
    )


def replay(
    queue: ReviewQueue, entries: Mapping[str, Events], budgets: Sequence[float], offers: bool = True
) -> Iterator[float]:
    """Answer a new queue from each recording's `entries_of`, until the next span would exceed the budget.

    At each of the rising `budgets`, in seconds, it yields the seconds reviewed. Without `offers` it is
    quicker, and does not record what a person would have been shown.
    """
    spent = 0.0
    for budget in budgets:
        while (ask := queue.next()) and spent + (seconds := ask.span.end - ask.span.start) <= budget + 1e-6:
            offered = queue.offer(ask.span) if offers and not ask.blind else None
            queue.answer(Answer(ask, entries[ask.span.recording], offered))
            spent += seconds
        yield spent
