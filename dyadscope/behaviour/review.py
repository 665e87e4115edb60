"""The spans of a prediction that are most worth a human's look."""

from collections.abc import Iterator

import numpy as np

from dyadscope.behaviour.events import Events
from dyadscope.spans import lengths, seconds_within

REVIEW_COLUMNS = ["rank", "label", "start_s", "end_s", "score", "reason"]
PER_RECORDING = 20
MIN_DOUBT = 0.1


def review_rows(bouts: Events, detections: Events, offset: float = 0.0) -> Iterator[list[str | float]]:
    """Bouts that were entered with low confidence, and detections that were left out with high confidence.

    The likeliest mistake comes first. Times are moved by `offset`, to the coder's clock.
    """
    detections = detections[detections.scores >= MIN_DOUBT]
    left_out = np.zeros(len(detections), dtype=bool)
    for label in np.unique(detections.labels):
        rows = detections.labels == label
        spans = detections[rows].widened().spans
        left_out[rows] = seconds_within(spans, bouts.labelled(label).widened().spans) < lengths(spans) / 4
    candidates = Events.join([bouts, detections[left_out]])
    doubt = np.r_[1 - bouts.scores, detections.scores[left_out]]
    spans = candidates.widened().spans
    chosen: list[int] = []
    for row in np.argsort(-doubt, kind="stable").tolist():
        if len(chosen) == PER_RECORDING or doubt[row] < MIN_DOUBT:
            return
        label, (start, end) = str(candidates.labels[row]), spans[row]
        if not (
            (candidates.labels[chosen] == label) & (spans[chosen, 0] < end) & (spans[chosen, 1] > start)
        ).any():
            chosen.append(row)
            reason = "entered, but doubtful" if row < len(bouts) else "left out, but possible"
            times = (candidates.spans[row] + offset).round(3).tolist()
            yield [len(chosen), label, *times, round(float(candidates.scores[row]), 3), reason]
