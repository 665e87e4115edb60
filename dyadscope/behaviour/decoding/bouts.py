"""Final bouts: what the model would enter as a coder. They are thresholded and never overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, Self

import numpy as np

from dyadscope.behaviour.decoding.detection import Decoding, detect
from dyadscope.behaviour.decoding.partition import partition
from dyadscope.behaviour.decoding.prediction import Prediction
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.codes.event_tables import MODEL_COLUMNS
from dyadscope.codes.precodes import CodingScheme
from dyadscope.events import Events
from dyadscope.spans import covers, index_ranges, lengths, means_within, runs, seconds_within

# Bouts are drawn on a grid this many times finer than the steps.
TICKS_PER_STEP = 8
_FEWEST_TICKS = TICKS_PER_STEP / 2  # the features cannot vouch for a shorter bout
# How far a sure detection outweighs the moment's own presence.
_STEADINESS = 16
_NEGLIGIBLE_SCORE = 0.01
# Where behaviours fill the time, a change between them must gain this much probability, summed over ticks.
_SWITCH_COST = 0.03 * TICKS_PER_STEP
DECLINES_FROM = 0.5  # of `StepOutputs.cant_tell`


@dataclass(frozen=True)
class BoutDecoder:
    """Turns step outputs into ranked detections and final bouts. A run stores it."""

    decoding: Decoding
    thresholds: dict[str, float]
    points: frozenset[str] = frozenset()
    exclusive_with: dict[str, list[str]] = field(default_factory=dict)  # what each behaviour cannot overlap
    filling: tuple[tuple[str, ...], ...] = ()  # exclusive groups that filled the coded time in training

    @property
    def partitions(self) -> tuple[tuple[str, ...], ...]:
        """The groups that are decoded with no gap. Detections alone give no evidence between them."""
        return (
            self.filling if self.decoding.infer_exclusive and self.decoding.bouts_from == "presence" else ()
        )

    @property
    def scheme(self) -> CodingScheme:
        return CodingScheme(list(self.thresholds), self.points, self.exclusive_with)

    def to_json(self) -> dict[str, Any]:
        return {
            "decoding": vars(self.decoding),
            "thresholds": self.thresholds,
            "points": sorted(self.points),
            "rivals": self.exclusive_with,  # its key in stored runs
            "filling": [list(group) for group in self.filling],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        decoding, points = Decoding(**stored["decoding"]), frozenset(stored["points"])
        thresholds = {label: float(value) for label, value in stored["thresholds"].items()}
        exclusive_with = {label: list(map(str, others)) for label, others in stored["rivals"].items()}
        filling = tuple(tuple(map(str, group)) for group in stored.get("filling", ()))
        return cls(decoding, thresholds, points, exclusive_with, filling)

    def limited_to(self, behaviours: Sequence[str]) -> "BoutDecoder":
        thresholds = {label: self.thresholds[label] for label in behaviours}
        filling = tuple(group for group in self.filling if set(group) <= set(behaviours))
        return replace(self, thresholds=thresholds, points=self.points & set(behaviours), filling=filling)

    @staticmethod
    def mean(decoders: Sequence["BoutDecoder"]) -> "BoutDecoder":
        """Combine several folds' decoders: mean thresholds, and the rules that all of them share."""
        labels = sorted({label for decoder in decoders for label in decoder.thresholds})
        knowing = {
            label: [decoder for decoder in decoders if label in decoder.thresholds] for label in labels
        }
        points = frozenset(
            label for label in labels if all(label in decoder.points for decoder in knowing[label])
        )
        thresholds = {
            label: fmean(decoder.thresholds[label] for decoder in knowing[label]) for label in labels
        }
        exclusive_with = {}
        for label in labels:
            named = sorted(
                {other_label for decoder in decoders for other_label in decoder.exclusive_with.get(label, ())}
            )
            exclusive_with[label] = [
                other_label
                for other_label in named
                if all(
                    other_label in decoder.exclusive_with.get(label, ())
                    for decoder in knowing[label]
                    if other_label in decoder.thresholds
                )
            ]
        filling = tuple(
            group for group in decoders[0].filling if all(group in one.filling for one in decoders)
        )
        return BoutDecoder(decoders[0].decoding, thresholds, points, exclusive_with, filling)

    def predict(self, outputs: StepOutputs) -> Prediction:
        declined = self.declined(outputs)
        detections = self.detections(outputs, declined)
        bouts = self._bouts(outputs, detections, declined)
        return Prediction(detections, bouts, self._positive_steps(outputs, bouts), declined)

    def declined(self, outputs: StepOutputs) -> Events:
        """The spans in which the model cannot tell, labelled by behaviour. A partition is declined whole."""
        if outputs.cant_tell is None:
            return Events.of()
        end = np.ceil(round(1000 * outputs.duration, 6)) / 1000  # rounding down would leave a sliver to code
        inner = outputs.grid.to_seconds(np.arange(1, len(outputs.cant_tell)) - 0.5)
        edges = np.r_[0, np.where(inner < outputs.duration, inner.clip(min=0).round(3), end), end]
        parts, doubts = [], dict(zip(outputs.behaviours, outputs.cant_tell.T, strict=True))
        for group in self.partitions:
            doubts |= dict.fromkeys(group, np.max([doubts[label] for label in group], axis=0))
        for label, doubt in doubts.items():
            steps = runs(doubt >= DECLINES_FROM)
            parts.append(Events.of(label, edges[steps], means_within(doubt, steps).round(6)))
        found = Events.join(parts)
        return found[~found.is_point]

    def detections(self, outputs: StepOutputs, declined: Events) -> Events:
        """The ranked detections, less those that lie mostly in their behaviour's declined time."""
        found = detect(outputs, self.decoding, self.points)
        kept = np.ones(len(found), bool)
        for label in np.unique(declined.labels).tolist():
            rows, hidden = found.labels == label, declined.labelled(label).spans
            spans = found.spans[rows]
            kept[rows] = (
                ~covers(hidden + np.array([0, 1e-6]), spans[:, 0])
                if label in self.points
                else seconds_within(spans, hidden) <= lengths(spans) / 2
            )
        return found[kept]

    def _bouts(self, outputs: StepOutputs, detections: Events, declined: Events) -> Events:
        edges = tick_edges(outputs)
        curves = self.curves(outputs, detections, declined, edges)
        parts, shares = [], self._partitioned(curves, declined, edges)
        for label, curve in curves.items():
            if label in shares:
                ticks = runs(shares[label])
            else:
                taken = [shares[other] for other in self.exclusive_with.get(label, ()) if other in shares]
                ticks = runs(
                    (self.evidence(label, curves) >= self.thresholds[label]) & ~np.any(taken, axis=0)
                )
                if self.decoding.bouts_from == "presence" or label in declined.labels:
                    ticks = ticks[lengths(ticks) >= _FEWEST_TICKS]
            parts.append(Events.of(label, edges[ticks], means_within(curve, ticks).round(6)))
        for label in self.points:
            found = detections.labelled(label)
            found = found[np.unique(found.spans[:, 0], return_index=True)[1]]
            parts.append(found[found.scores >= self.thresholds[label]])
        return Events.join(parts).in_time_order()

    def curves(
        self, outputs: StepOutputs, detections: Events, declined: Events, edges: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The evidence in each tick, for each behaviour that is not a point. Declined time has none."""
        times, centres = (edges[1:] + edges[:-1]) / 2, outputs.grid.centres(len(outputs.presence))
        detections = detections[detections.scores > _NEGLIGIBLE_SCORE]
        curves = {}
        for column, label in enumerate(outputs.behaviours):
            if label in self.points:
                continue
            found = detections.labelled(label)
            bounds = np.searchsorted(times, found.spans)
            if self.decoding.bouts_from == "presence":
                presence = np.interp(times, centres, outputs.presence[:, column])
                curves[label] = _steadied(presence, bounds, _STEADINESS * found.scores**2)
            else:
                rows, ticks = index_ranges(*bounds.T)
                curves[label] = np.zeros(len(times))
                np.maximum.at(curves[label], ticks, found.scores[rows])
            curves[label][covers(declined.labelled(label).spans, times)] = 0
        return curves

    def evidence(self, label: str, curves: dict[str, np.ndarray]) -> np.ndarray:
        """What a behaviour's threshold applies to, in each tick.

        In a partition the behaviour that is furthest above its threshold wins, or least below it.
        """
        for group in (group for group in self.partitions if label in group):
            leads = [curves[other] - self.thresholds[other] for other in group if other != label]
            return curves[label] - np.max(leads, axis=0)
        return curves[label] * self._wins_overlap(label, curves)

    def _partitioned(
        self, curves: dict[str, np.ndarray], declined: Events, edges: np.ndarray
    ) -> dict[str, np.ndarray]:
        """For each behaviour of a partition, whether it holds in each tick."""
        shares: dict[str, np.ndarray] = {}
        for group in self.partitions:
            leads = np.array([curves[label] - self.thresholds[label] for label in group])
            hidden = covers(declined.labelled(group[0]).spans, (edges[1:] + edges[:-1]) / 2)
            chosen = partition(leads, ~hidden, _SWITCH_COST, _FEWEST_TICKS)
            shares |= {label: chosen == row for row, label in enumerate(group)}
        return shares

    def _wins_overlap(self, label: str, curves: dict[str, np.ndarray]) -> np.ndarray:
        """Find where a behaviour has more evidence than all that exclude it. Ties go by name."""
        ahead = np.ones(len(curves[label]), bool)
        for other_label in curves.keys() & self.exclusive_with.get(label, ()):
            ahead &= (
                curves[label] >= curves[other_label]
                if label < other_label
                else curves[label] > curves[other_label]
            )
        return ahead

    def _positive_steps(self, outputs: StepOutputs, bouts: Events) -> dict[str, np.ndarray]:
        if self.decoding.bouts_from == "detections":  # as in the paper: the classifier's own answer
            columns = zip(outputs.behaviours, outputs.presence.T, strict=True)
            return {label: presence >= self.thresholds[label] for label, presence in columns}
        centres = outputs.grid.centres(len(outputs.presence))
        return {label: covers(bouts.labelled(label).widened().spans, centres) for label in outputs.behaviours}


def bout_rows(name: str, prediction: Prediction, offset: float) -> list[dict[str, Any]]:
    """A recording's bouts and declined time on the coder's clock, as the rows of `predict`'s .csv."""
    return [
        dict(zip(MODEL_COLUMNS, (name, label, start + offset, end + offset, score), strict=True))
        for label, start, end, score in prediction.entries.rows()
    ]


def tick_edges(outputs: StepOutputs) -> np.ndarray:
    """The times, to the millisecond, at which a final bout can start or end."""
    first, last = outputs.grid.to_steps([0, outputs.duration]) * TICKS_PER_STEP
    inner = outputs.grid.to_seconds(np.arange(np.ceil(first), last) / TICKS_PER_STEP)
    return np.unique(np.r_[0, inner, outputs.duration].round(3))


def _steadied(presence: np.ndarray, bounds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Presence drawn towards its mean within each detection, so that a flicker does not split a bout."""

    def over_ticks(values: np.ndarray) -> np.ndarray:
        starts, ends = (np.bincount(side, values, len(presence) + 1) for side in bounds.T)
        return np.cumsum(starts - ends)[:-1]

    return (presence + over_ticks(weights * means_within(presence, bounds))) / (1 + over_ticks(weights))
