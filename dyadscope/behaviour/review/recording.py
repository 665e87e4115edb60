"""One recording under review: the answers so far, and what follows from them."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.review.answers import Answer, as_onsets, present, unclear, within
from dyadscope.behaviour.review.correction import fit_shifts, shifted
from dyadscope.behaviour.review.joining import joined
from dyadscope.behaviour.review.worth import cut, step_worth, worth_until
from dyadscope.events import Events
from dyadscope.spans import as_spans, complement, covers, difference, merge

_SLIVER_S = 0.15
_CONTEXT_S = 15.0  # decoded on each side of a span that is offered


class Reviewable(NamedTuple):
    """What a model made of one recording."""

    outputs: StepOutputs
    decoder: BoutDecoder
    features: np.ndarray | None = None  # the `sketch` of its inputs


class RecordingReview:
    def __init__(self, source: Reviewable, prevalence: Mapping[str, float]) -> None:
        self.outputs, self.decoder, self._features = source
        self._prevalence, self.duration = prevalence, self.outputs.duration
        self._centres = self.outputs.grid.centres(len(self.outputs.presence)).clip(max=self.duration - 1e-6)
        declined = self.decoder.declined(self.outputs)
        self._declined = self._at_steps([declined.labelled(one).spans for one in self.outputs.behaviours])
        self.person = self.offered = Events.of()
        self.reviewed = self.shown = as_spans()  # all that was answered, and that with `offered` on screen
        self._answered = as_spans()  # with an edge wherever a span cut the person's bouts
        self._blind: dict[tuple[float, float], bool] = {}  # whether each blind span is still held out
        self.edges = cut(self._step_worth(), self.outputs.grid, self.duration)

    @property
    def held_out(self) -> np.ndarray:
        """The blind spans that nothing is learnt from, so that they can judge the codes."""
        return as_spans(sorted(span for span, is_held in self._blind.items() if is_held))

    @property
    def learnt(self) -> np.ndarray:
        return difference(self.reviewed, self.held_out)

    def take(self, answer: Answer) -> None:
        """Enter an answer, in place of any earlier one for the same time."""
        _, start, end = answer.ask.span
        span = as_spans([start, end])
        rest = complement(span, 0, self.duration)

        def entered(old: Events, new: Events) -> Events:
            return Events.join([within(old, rest), within(as_onsets(new, self.decoder.points), span)])

        self.person = entered(self.person, answer.events)
        self._answered = np.r_[within(Events.of("", self._answered), rest).spans, span]
        self.reviewed = merge(self._answered)
        if answer.ask.blind:
            self._blind.setdefault((start, end), True)
        elif answer.offered is not None:
            self.offered = entered(self.offered, answer.offered)
            self.shown = merge(np.r_[self.shown, span])
        if not (answer.ask.blind and self._blind[start, end]):
            self._forget_fit()

    def release(self, start: float, end: float) -> None:
        """Learn from a blind span, which the ranking has reached."""
        self._blind[start, end] = False
        self._forget_fit()

    def worth(self) -> np.ndarray:
        """For each span between the `edges`, the error that a second of looking is expected to remove."""
        return np.diff(worth_until(self._step_worth(), self.outputs.grid, self.edges)) / np.diff(self.edges)

    def final(self) -> Events:
        return self._joined(self.person, self._answered)

    def unaided(self) -> Events:
        """What the final bouts would be, had the held-out spans not been answered."""
        return self._joined(
            within(self.person, self.learnt), within(Events.of("", self._answered), self.learnt).spans
        )

    def offer(self, start: float, end: float) -> Events:
        """The present codes of a span. Only the time near it is decoded."""
        near, origin = self._corrected.between(start - _CONTEXT_S, end + _CONTEXT_S)
        entries, span = self.decoder.predict(near).entries, as_spans([start, end])
        model = Events.of(entries.labels, (entries.spans + origin).round(3))
        return Events.join([within(model, difference(span, self.reviewed)), within(self.person, span)])

    def _joined(self, person: Events, answered: np.ndarray) -> Events:
        sliver = max(_SLIVER_S, self.outputs.grid.step_s / 2)
        return joined(self._decoded, person, answered, self.decoder, self.duration, sliver)

    @cached_property
    def _decoded(self) -> Events:
        return self.decoder.predict(self._corrected).entries

    @cached_property
    def _seen_and_known(self) -> tuple[np.ndarray, np.ndarray]:
        """The steps that are learnt from, and (steps, behaviours) those in which the person could tell."""
        seen = covers(self.learnt, self._centres)
        hidden = self._at_steps([unclear(self.person, label) for label in self.outputs.behaviours])
        return seen, seen[:, None] & ~hidden

    @cached_property
    def _corrected(self) -> StepOutputs:
        labels, known = self.outputs.behaviours, self._seen_and_known[1] & ~self._declined
        if not known.any():
            return self.outputs
        person = within(self.person, self.learnt)
        truth = self._at_steps([present(person, label) for label in labels])
        by_score = labels if self.decoder.decoding.bouts_from == "detections" else self.decoder.points
        return shifted(self.outputs, fit_shifts(self.outputs, self._features, truth, known), by_score)

    def _forget_fit(self) -> None:
        for name in ("_seen_and_known", "_corrected", "_decoded"):
            vars(self).pop(name, None)

    def _step_worth(self) -> np.ndarray:
        thresholds = self.decoder.thresholds
        return step_worth(
            self._corrected, thresholds, self._prevalence, self._declined, *self._seen_and_known
        )

    def _at_steps(self, spans: list[np.ndarray]) -> np.ndarray:
        return np.column_stack([covers(own, self._centres) for own in spans])
