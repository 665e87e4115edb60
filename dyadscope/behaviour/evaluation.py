"""A model's figures on a set of recordings, each with an interval over people."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dyadscope.behaviour.bouts import Prediction
from dyadscope.behaviour.events import Events
from dyadscope.behaviour.study import Recording
from dyadscope.metrics.ap import THRESHOLDS, Matches, average_precision, match
from dyadscope.metrics.intervals import Estimate, Resamples
from dyadscope.metrics.rates import count_outcomes, defined_mean, rates
from dyadscope.spans import covers, lengths


def ap_figures(
    matches: Mapping[str, Matches], people: Sequence[str], thresholds: Sequence[float] = THRESHOLDS
) -> dict[str, Any]:
    """`AP` by behaviour, and `mAP` over the behaviours that the truth holds, at each t-IoU and as a `mean`.

    `people` gives the person behind each recording, in name order.
    """
    resamples = Resamples(people)
    table = np.full((len(matches), len(resamples), len(thresholds) + 1), np.nan)
    for row, one in zip(table, matches.values(), strict=True):
        row[:, :-1] = average_precision(one, resamples)
        row[:, -1] = row[:, :-1].mean(axis=1)

    def by_threshold(values: np.ndarray, coded: np.ndarray | None = None) -> dict[str, Estimate]:
        estimates = (resamples.estimate(column, coded) for column in values.T)
        return dict(zip([*map(str, thresholds), "mean"], estimates, strict=True))

    return {
        "AP": {
            label: by_threshold(values, matches[label].coded)
            for label, values in zip(matches, table, strict=True)
        },
        "mAP": by_threshold(defined_mean(table, axis=0)),
    }


def detection_figures(recordings: Sequence[Recording], found: Mapping[str, Events]) -> dict[str, Any]:
    ordered = sorted(recordings, key=lambda item: item.name)
    matches = match({item.name: item.coding for item in ordered}, found)
    return ap_figures(matches, [item.person for item in ordered])


def judged_steps(recording: Recording, behaviours: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Twice (behaviours, steps): whether each step's centre is in an event, and whether it was coded."""
    centres, coding = recording.stored.grid.centres(recording.stored.steps), recording.coding
    events = coding.coded_events().widened()
    truth = [covers(events.labelled(label).spans, centres) for label in behaviours]
    coded = [covers(recording.codable(label), centres) for label in behaviours]
    return np.array(truth), np.array(coded)


def step_figures(
    recordings: Sequence[Recording], predictions: Mapping[str, Prediction], behaviours: Sequence[str]
) -> dict[str, dict[str, Estimate]]:
    counts = []
    for item in recordings:
        said = predictions[item.name].steps
        counts.append(
            [
                count_outcomes(truth[coded], said.get(label, np.zeros_like(coded))[coded])
                for label, truth, coded in zip(behaviours, *judged_steps(item, behaviours), strict=True)
            ]
        )
    resamples = Resamples([item.person for item in recordings])
    figures, judged = rates(resamples.total(np.array(counts))), np.any(counts, axis=2)
    return {
        label: {
            name: resamples.estimate(values[:, column], judged[:, column]) for name, values in figures.items()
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
