"""What a model says of one recording."""

from collections.abc import Collection
from functools import reduce
from typing import NamedTuple

import numpy as np

from dyadscope.events import ANY, CANT_TELL, CodedBy, Coding, Events, cant_tell_label
from dyadscope.spans import difference, intersection, overlapping_pairs


class Prediction(NamedTuple):
    detections: Events
    bouts: Events
    steps: dict[str, np.ndarray]  # for each of the model's behaviours, whether each step is positive
    declined: Events = Events.of()  # the time in which it cannot tell, labelled by behaviour

    @property
    def coding(self) -> Coding:
        """The final bouts as a coder's, with the declined time as "can't tell"."""
        spans = self.declined.spans_by_label()
        coding = Coding(self.bouts, coded_by=CodedBy.MODEL)
        return coding.with_cant_tell(spans and spans | {ANY: self._all_declined()})

    @property
    def cant_tell(self) -> Events:
        """The declined time as files hold it: that of all behaviours, and then the rest of each."""
        if not len(self.declined):
            return self.declined
        shared = self._all_declined()
        parts = [_scored(CANT_TELL, shared, self.declined)]
        for label in self.steps:
            own = self.declined.labelled(label)
            parts.append(_scored(cant_tell_label(label), difference(own.spans, shared), own))
        return Events.join(parts)

    @property
    def entries(self) -> Events:
        """All that a file of final bouts holds."""
        return Events.join([self.bouts, self.cant_tell]).in_time_order()

    def limited_to(self, behaviours: Collection[str]) -> "Prediction":
        detections, bouts, declined = (
            events[np.isin(events.labels, [*behaviours])]
            for events in (self.detections, self.bouts, self.declined)
        )
        return Prediction(detections, bouts, {label: self.steps[label] for label in behaviours}, declined)

    def _all_declined(self) -> np.ndarray:
        return reduce(intersection, (self.declined.labelled(label).spans for label in self.steps))


def _scored(label: str, spans: np.ndarray, declined: Events) -> Events:
    """The spans as events, each with the mean score of the declined spans that it lies in."""
    rows, within = overlapping_pairs(spans, declined.spans)
    scores = np.bincount(rows, declined.scores[within], len(spans)) / np.bincount(rows, minlength=len(spans))
    return Events.of(label, spans, scores.round(6))
