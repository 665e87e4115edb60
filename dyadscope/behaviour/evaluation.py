"""A model's figures on a set of recordings, each with an interval over people."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dyadscope.behaviour.bouts import Prediction
from dyadscope.behaviour.events import Events
from dyadscope.behaviour.measures import measure
from dyadscope.behaviour.study import Recording
from dyadscope.metrics.ap import THRESHOLDS, Matches, average_precision, match
from dyadscope.metrics.intervals import Estimate, estimate, person_weights
from dyadscope.metrics.rates import count_outcomes, defined_mean, rates, ratio
from dyadscope.spans import covers, lengths

_AP_RESAMPLED = 2e7


def ap_figures(
    matches: Mapping[str, Matches], people: Sequence[str], thresholds: Sequence[float] = THRESHOLDS
) -> dict[str, Any]:
    """`AP` by behaviour, and `mAP` over the behaviours that the truth holds, at each t-IoU and as a `mean`.

    `people` gives the person behind each recording, in name order.
    """
    # Each resample is a pass over all detections, so a very large study gets fewer.
    detections = sum(len(one.scores) for one in matches.values())
    weights = person_weights(people, int(np.clip(_AP_RESAMPLED / max(detections, 1), 100, 400)))
    table = np.full((len(matches), len(weights), len(thresholds) + 1), np.nan)
    for row, one in zip(table, matches.values(), strict=True):
        row[:, :-1] = average_precision(one, weights)
        row[:, -1] = row[:, :-1].mean(axis=1)

    def by_threshold(values: np.ndarray) -> dict[str, Estimate]:
        return dict(zip([*map(str, thresholds), "mean"], map(estimate, values.T), strict=True))

    return {
        "AP": {label: by_threshold(values) for label, values in zip(matches, table, strict=True)},
        "mAP": by_threshold(defined_mean(table, axis=0)),
    }


def detection_figures(recordings: Sequence[Recording], found: Mapping[str, Events]) -> dict[str, Any]:
    ordered = sorted(recordings, key=lambda item: item.name)
    matches = match({item.name: item.coding for item in ordered}, found)
    return ap_figures(matches, [item.person for item in ordered])


def double_coded(recordings: Sequence[Recording]) -> list[Recording]:
    """The recordings that have a second coder, limited to the time that both coded."""
    return [
        replace(
            item, coding=replace(item.coding, ignore=np.r_[item.coding.ignore, item.second_coding.ignore])
        )
        for item in recordings
        if item.second_coding
    ]


def step_truth(recording: Recording, behaviours: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """(behaviours, steps): whether each step's centre is in an event. And (steps,): whether it was coded."""
    centres = recording.stored.grid.centres(recording.stored.steps)
    events = recording.coding.coded_events().widened()
    truth = [covers(events.labelled(label).spans, centres) for label in behaviours]
    return np.array(truth), covers(recording.coded_spans, centres)


def step_figures(
    recordings: Sequence[Recording], predictions: Mapping[str, Prediction], behaviours: Sequence[str]
) -> dict[str, dict[str, Estimate]]:
    counts = []
    for item in recordings:
        truth, coded = step_truth(item, behaviours)
        said = np.array(
            [predictions[item.name].steps.get(label, np.zeros_like(coded)) for label in behaviours]
        )
        counts.append(count_outcomes(truth[:, coded], said[:, coded]))
    figures = rates(np.tensordot(person_weights([item.person for item in recordings]), counts, 1))
    return {
        label: {name: estimate(values[:, column]) for name, values in figures.items()}
        for column, label in enumerate(behaviours)
    }


def bout_figures(
    recordings: Sequence[Recording], bouts: Mapping[str, Events], behaviours: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """Counts and seconds in coded time, and the model's bias in each as a share of the coder's figure."""
    # (recordings, coder or model, behaviours, count or seconds)
    amounts = np.array(
        [
            [_amounts(item, events, behaviours) for events in (item.coding.events, bouts[item.name])]
            for item in recordings
        ]
    )
    totals = np.tensordot(person_weights([item.person for item in recordings]), amounts, 1)
    bias = ratio(totals[:, 1], totals[:, 0]) - 1
    return {
        label: {
            "coded_count": int(totals[0, 0, column, 0]),
            "model_count": int(totals[0, 1, column, 0]),
            "count_bias": estimate(bias[:, column, 0]),
            "coded_s": totals[0, 0, column, 1],
            "model_s": totals[0, 1, column, 1],
            "duration_bias": estimate(bias[:, column, 1]),
        }
        for column, label in enumerate(behaviours)
    }


def blind_detections(train: Sequence[Recording], recordings: Sequence[Recording]) -> dict[str, Events]:
    """A detector that ignores the features: it tiles each recording with each behaviour's median bout."""
    known = Events.join(item.coding.coded_events() for item in train).widened()
    typical = {
        label: np.median(lengths(known.labelled(label).spans)) for label in np.unique(known.labels).tolist()
    }
    rng, found = np.random.default_rng(0), {}
    for item in recordings:
        parts = []
        for label, seconds in typical.items():
            starts = np.arange(0, item.duration, max(seconds, item.stored.grid.step_s))
            spans = np.column_stack([starts, (starts + seconds).clip(max=item.duration)])
            parts.append(Events.of(label, spans, rng.random(len(spans))))
        found[item.name] = Events.join(parts)
    return found


def _amounts(recording: Recording, events: Events, behaviours: Sequence[str]) -> np.ndarray:
    measures = [
        measure(replace(recording.coding, events=events), recording.duration, label) for label in behaviours
    ]
    return np.nan_to_num([(one.events, one.total_s) for one in measures])
