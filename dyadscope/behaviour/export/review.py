"""The spans of a prediction that are most worth a human's look."""

from collections.abc import Iterator

import numpy as np

from dyadscope.events import Events
from dyadscope.spans import lengths, seconds_within

REVIEW_COLUMNS = ["rank", "label", "start_s", "end_s", "score", "reason"]
# For each recording. The kinds are counted apart, since their scores are not on one scale.
MAX_ENTERED, MAX_LEFT_OUT, MAX_DECLINED = 15, 5, 5
MIN_DOUBT = 0.1


def review_rows(
    bouts: Events, detections: Events, offset: float = 0.0, cant_tell: Events | None = None
) -> Iterator[list[str | float]]:
    """Bouts that were entered with low confidence, and detections that were left out with high confidence.

    The longest spans of `cant_tell` come first, and then the likeliest mistake.
    Times are moved by `offset`, to the coder's clock.
    """
    detections = detections[detections.scores >= MIN_DOUBT]
    left_out = np.zeros(len(detections), dtype=bool)
    for label in np.unique(detections.labels):
        rows = detections.labels == label
        spans = detections[rows].widened().spans
        left_out[rows] = seconds_within(spans, bouts.labelled(label).widened().spans) < lengths(spans) / 4
    missed = detections[left_out]
    rows_to_review = [
        *_most_doubtful(bouts, 1 - bouts.scores, MAX_ENTERED, "entered, but doubtful"),
        *_most_doubtful(missed, missed.scores, MAX_LEFT_OUT, "left out, but possible"),
    ]
    rows_to_review.sort(key=lambda row: -row[0])
    if cant_tell:
        longest = cant_tell[np.argsort(-lengths(cant_tell.spans), kind="stable")[:MAX_DECLINED]]
        rows_to_review[:0] = [(1.0, *event, "not coded: the model can't tell") for event in longest.rows()]
    for rank, (_, label, start, end, score, reason) in enumerate(rows_to_review, 1):
        yield [rank, label, round(start + offset, 3), round(end + offset, 3), round(score, 3), reason]


def _most_doubtful(
    events: Events, doubt: np.ndarray, limit: int, reason: str
) -> list[tuple[float, str, float, float, float, str]]:
    """Of events that overlap within a behaviour, only the first is taken."""
    spans, chosen = events.widened().spans, list[int]()
    for row in np.argsort(-doubt, kind="stable").tolist():
        if len(chosen) == limit or doubt[row] < MIN_DOUBT:
            break
        overlaps = (spans[chosen, 0] < spans[row, 1]) & (spans[chosen, 1] > spans[row, 0])
        if not (overlaps & (events.labels[chosen] == events.labels[row])).any():
            chosen.append(row)
    picked = events[np.array(chosen, dtype=int)].rows()
    return [(doubt[row], *event, reason) for row, event in zip(chosen, picked, strict=True)]
