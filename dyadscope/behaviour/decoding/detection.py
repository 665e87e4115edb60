"""Ranked detections: every plausible bout with a score, as AP wants them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dyadscope.behaviour.decoding.nms import Method, suppress
from dyadscope.behaviour.decoding.proposals import boundary_support, positive_runs, proposed, vote
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.errors import require
from dyadscope.events import Events
from dyadscope.spans import lengths

DEFAULT_THRESHOLD = 0.5
_STRENGTHS = {"hard": 0.3, "linear": 0.05, "gaussian": 0.2}


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """How a network's outputs become ranked detections and final bouts.

    Args:
        nms: How a detection is suppressed by a better one that overlaps it.
        nms_strength: The t-IoU above which hard and linear NMS act, or the sigma of Gaussian NMS.
            Null takes 0.3 for hard, 0.05 for linear and 0.2 for Gaussian.
        vote: Detections that overlap by this t-IoU average their boundaries. Null for no voting.
        floor: The lowest score of a ranked detection. Nothing else limits their number.
        threshold: For all final bouts. Null chooses one for each behaviour on validation people.
        bouts_from: What the threshold applies to: the probability at each moment, or the detections' scores.
        infer_exclusive: Keep apart behaviours that the training labels show never to overlap, and leave
            no gap between those that fill all the time there.
    """

    nms: Method = "linear"
    nms_strength: float | None = None
    vote: float | None = 0.6
    floor: float = 0.001
    threshold: float | None = None
    bouts_from: Literal["presence", "detections"] = "presence"
    infer_exclusive: bool = True

    def __post_init__(self) -> None:
        for name in ("nms_strength", "vote", "floor", "threshold"):
            value = getattr(self, name)
            require(
                value is None or 0 < value < 1, f"--decode.{name} is {value}. Give a value between 0 and 1."
            )


def detect(outputs: StepOutputs, decoding: Decoding, points: Collection[str] = ()) -> Events:
    """One recording's detections, best first. Those of a point behaviour are points."""
    parts, strength = [], decoding.nms_strength or _STRENGTHS[decoding.nms]
    for column, label in enumerate(outputs.behaviours):
        if outputs.scores is not None and outputs.distances is not None:
            spans, scores = proposed(outputs.scores[:, column], outputs.distances[:, column], decoding.floor)
            if decoding.vote is not None:
                spans, scores = vote(spans, scores, decoding.vote)
            if outputs.boundaries is not None:
                scores = scores * boundary_support(spans, outputs.boundaries[:, column])
            scores = suppress(spans, scores, decoding.nms, strength, decoding.floor)
        else:
            spans, scores = positive_runs(
                outputs.presence[:, column], decoding.threshold or DEFAULT_THRESHOLD
            )
        # Milliseconds, as files keep them, so that a written file scores as the run did.
        seconds = outputs.grid.to_seconds(spans).clip(0, outputs.duration).round(3)
        kept = (scores > 0) & (lengths(seconds) > 0)
        if label in points:
            seconds = outputs.grid.to_seconds(spans.mean(axis=1)).clip(0, outputs.duration).round(3)
            seconds = np.column_stack([seconds, seconds])
        parts.append(Events.of(label, seconds[kept], scores[kept].round(6)))
    found = Events.join(parts)
    return found[np.argsort(-found.scores, kind="stable")]
