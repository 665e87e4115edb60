"""The review queue: which span a person should look at next, over all recordings."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from dyadscope.behaviour.decoding.prediction import Prediction
from dyadscope.behaviour.review.answers import Answer, Ask, Span
from dyadscope.behaviour.review.estimate import Remaining, remaining
from dyadscope.behaviour.review.recording import RecordingReview, Reviewable
from dyadscope.behaviour.review.worth import prevalences
from dyadscope.errors import require
from dyadscope.events import CANT_TELL, Events, cant_tell_label
from dyadscope.spans import covers, lengths, seconds_within

BLIND_EVERY = 10


class ReviewQueue:
    """Ranks spans by the error that a look would remove, and learns from each answer.

    Its state follows from the recordings, the seed and the answers in their order, and from nothing else.
    Recordings that are `set_aside` are never asked for, and have no part in the estimate.

    Every tenth span is drawn at random and asked blind. Such an answer enters the final bouts at once, but
    steers neither the correction nor the ranking until the ranking reaches its span. So the held-out answers
    are a simple random sample of the spans that the ranking has left, and the codes there owe them nothing.
    """

    def __init__(
        self,
        recordings: Mapping[str, Reviewable],
        answers: Iterable[Answer] = (),
        seed: int = 0,
        set_aside: Collection[str] = (),
    ) -> None:
        names = sorted(recordings)
        prevalence = prevalences(recordings[name].outputs for name in names)
        self._reviews = {name: RecordingReview(recordings[name], prevalence) for name in names}
        edges = [review.edges for review in self._reviews.values()]
        firsts = np.cumsum([0, *(len(own) - 1 for own in edges)])
        self._rows = dict(zip(names, map(slice, firsts, firsts[1:]), strict=True))
        self._names, self._owners = names, np.repeat(np.arange(len(names)), np.diff(firsts))
        self._spans = np.vstack([np.column_stack([own[:-1], own[1:]]) for own in edges])
        self._worth = np.concatenate([review.worth() for review in self._reviews.values()])
        self._open, self._held = np.ones(len(self._spans), bool), np.zeros(len(self._spans), bool)
        self._in_play = {name: one for name, one in self._reviews.items() if name not in set_aside}
        self._open &= np.isin(names, [*self._in_play])[self._owners]
        self._drawn = np.random.default_rng(seed).permutation(len(self._spans))
        self._answered: dict[bool, set[Span]] = {True: set(), False: set()}  # by whether they were blind
        self._stale: set[str] = set()
        for answer in answers:
            self.answer(answer)

    @property
    def seconds(self) -> float:
        return sum(review.duration for review in self._reviews.values())

    def next(self) -> Ask | None:
        """The span to look at now, or None once all is reviewed. It stays the same until an answer."""
        self._refresh()
        if not self._open.any():
            return None
        if len(self._answered[False]) >= (BLIND_EVERY - 1) * len(self._answered[True]) + BLIND_EVERY // 2:
            return Ask(self._span(self._drawn[self._open[self._drawn].argmax()]), blind=True)
        best = np.where(self._open, self._worth, -1).argmax()
        passed = np.flatnonzero(self._held & (self._worth > self._worth[best]))
        return Ask(self._span(best), passed=tuple(map(self._span, passed)))

    def offer(self, span: Span) -> Events:
        """The present codes of one span. Unlike `bouts`, it is as quick in a long recording."""
        return self._review(span).offer(span.start, span.end)

    def answer(self, answer: Answer) -> None:
        """Take the answer to `next`, or to `Ask(span)` for any span. It replaces earlier ones in its time."""
        span, review = answer.ask.span, self._review(answer.ask.span)
        labels = review.outputs.behaviours
        unknown = set(answer.events.labels.tolist()) - {*labels, CANT_TELL, *map(cant_tell_label, labels)}
        require(not unknown, f"The model does not code {sorted(unknown)}. Answer with {', '.join(labels)}.")
        require((lengths(answer.events.spans) >= 0).all(), "An event ends before it starts. Check its times.")
        passed = [(self._review(one), one) for one in answer.ask.passed]
        review.take(answer)
        for its_review, one in passed:
            its_review.release(one.start, one.end)
        self._answered[answer.ask.blind].add(span)
        self._stale |= {one.recording for one in (span, *answer.ask.passed)}

    def bouts(self, recording: str) -> Prediction:
        """A recording's final bouts and "can't tell" time: the person's where reviewed, else the model's."""
        review = self._reviews[recording]
        final, labels = review.final(), review.outputs.behaviours
        declined = Events.join(Events.of(one, final.labelled(cant_tell_label(one)).spans) for one in labels)
        bouts, centres = (
            final[np.isin(final.labels, labels)],
            review.outputs.grid.centres(len(review.outputs.presence)),
        )
        steps = {label: covers(bouts.labelled(label).widened().spans, centres) for label in labels}
        return Prediction(Events.of(), bouts, steps, declined)

    def reviewed(self, recording: str) -> np.ndarray:
        return self._reviews[recording].reviewed

    def remaining(self) -> Remaining:
        """Estimate how well the present final bouts agree with what the person would code."""
        self._refresh()
        return remaining(self._in_play.values(), int(self._open.sum()))

    def _refresh(self) -> None:
        """Rank the recordings again that have had an answer."""
        while self._stale:
            name = self._stale.pop()
            review, rows = self._reviews[name], self._rows[name]
            spans = self._spans[rows]
            self._worth[rows] = review.worth()
            self._open[rows] = seconds_within(spans, review.reviewed) < lengths(spans) - 1e-6
            self._held[rows] = covers(review.held_out, spans.mean(axis=1))

    def _span(self, row: int | np.integer) -> Span:
        return Span(self._names[self._owners[row]], *self._spans[row].tolist())

    def _review(self, span: Span) -> RecordingReview:
        require(span.recording in self._in_play, f"{span.recording!r} is not under review. Check the name.")
        review = self._reviews[span.recording]
        require(
            0 <= span.start < span.end <= review.duration,
            f"{span.start:g}–{span.end:g} s is no span of {span.recording}, of {review.duration:g} s.",
        )
        return review
