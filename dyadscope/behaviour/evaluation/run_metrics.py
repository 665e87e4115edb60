"""A model's metrics on a set of recordings, each with an interval over people."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dyadscope.behaviour.decoding.bouts import BoutDecoder, Prediction
from dyadscope.behaviour.evaluation.agreement import Agreement
from dyadscope.behaviour.evaluation.declined import declined_metrics, declined_seconds
from dyadscope.behaviour.evaluation.uncoded import both_coded, double_coded
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.events import Coding, Events
from dyadscope.metrics.ap import THRESHOLDS, Matches, average_precision, match
from dyadscope.metrics.intervals import Estimate, Pair, Resamples
from dyadscope.metrics.rates import count_outcomes, defined_mean, rates, ratio
from dyadscope.people import count_subjects
from dyadscope.spans import covers, lengths


class TestedSplit(NamedTuple):
    """One split. With cross-validation there are several, and each person is tested in one."""

    by_subset: dict[str, list[Recording]]  # only "test", for a model that was trained on another study
    decoder: BoutDecoder
    validation: dict[str, Prediction]
    test: dict[str, Prediction]


class RunMetrics:
    """Scores the predictions of all splits together. `metrics` is the content of metrics.json."""

    def __init__(self, study: BehaviourStudy, folds: Sequence[TestedSplit], tious: Sequence[float]) -> None:
        self.study, self.folds, self.tious = study, folds, tious
        self.recordings = sorted(
            (item for fold in folds for item in fold.by_subset["test"]), key=lambda item: item.name
        )
        self.decoder = BoutDecoder.mean([fold.decoder for fold in folds])
        self.predictions = {name: one for fold in folds for name, one in fold.test.items()}
        self.detections = {name: one.detections for name, one in self.predictions.items()}
        self.matches = match({item.name: item.coding for item in self.recordings}, self.detections, tious)
        self.codings = {name: one.coding for name, one in self.predictions.items()}
        self.agreement = Agreement(self.recordings, self.codings, study.behaviours)
        self.metrics: dict[str, Any] = {"simulated": study.simulated, "test": self._test_metrics()}
        if "val" in folds[0].by_subset:
            self.metrics["val"] = self._val_metrics()

    def _test_metrics(self) -> dict[str, Any]:
        recordings, behaviours = self.recordings, self.study.behaviours
        blind: dict[str, Events] = {}
        for fold in self.folds:
            blind |= blind_detections(fold.by_subset.get("train", recordings), fold.by_subset["test"])
        metrics = {
            "people": count_subjects(recordings),
            "recordings": len(recordings),
            "coded_by": Counter(item.coding.coded_by.value for item in recordings),
            **ap_metrics(self.matches, [item.person for item in recordings], self.tious),
            "blind": detection_metrics(recordings, blind, self.tious),
            "declined": declined_metrics(recordings, self.codings, behaviours),
            "steps": step_metrics(recordings, self.predictions, behaviours),
            "bouts": self.agreement.amounts(),
            "agreement": self.agreement.metrics(),
        }
        if shared := double_coded(recordings):
            second = {item.name: item.second_coding.coded_events() for item in shared if item.second_coding}
            metrics["double_coded"] = {
                "recordings": len(shared),
                "second_coder": detection_metrics(shared, second, self.tious),
                "model": detection_metrics(shared, self.detections, self.tious),
            }
        return metrics

    def _val_metrics(self) -> dict[str, Any]:
        """What a search over settings may look at."""
        scores = [
            detection_metrics(
                fold.by_subset["val"],
                {name: one.detections for name, one in fold.validation.items()},
                self.tious,
            )["mAP"]
            for fold in self.folds
        ]
        splits = [{key: figure.value for key, figure in by_tiou.items()} for by_tiou in scores]
        return {
            "mAP": np.mean([split["mean"] for split in splits]),
            "splits": splits,
            "thresholds": [fold.decoder.thresholds for fold in self.folds],
        }


def ap_metrics(
    matches: Mapping[str, Matches], people: Sequence[str], thresholds: Sequence[float] = THRESHOLDS
) -> dict[str, Any]:
    """`AP` by behaviour, and `mAP` over the behaviours that the truth holds, at each t-IoU and as a `mean`.

    `people` gives the person behind each recording, in name order.
    """
    resamples = Resamples(people)
    table = resampled_ap(matches, resamples, len(thresholds))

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


def resampled_ap(matches: Mapping[str, Matches], resamples: Resamples, thresholds: int) -> np.ndarray:
    """(behaviours, resamples, thresholds + 1): AP at each t-IoU, and then their mean."""
    table = np.full((len(matches), len(resamples), thresholds + 1), np.nan)
    for row, one in zip(table, matches.values(), strict=True):
        row[:, :-1] = average_precision(one, resamples)
        row[:, -1] = row[:, :-1].mean(axis=1)
    return table


def detection_metrics(
    recordings: Sequence[Recording], found: Mapping[str, Events], tious: Sequence[float]
) -> dict[str, Any]:
    ordered = sorted(recordings, key=lambda item: item.name)
    matches = match({item.name: item.coding for item in ordered}, found, tious)
    return ap_metrics(matches, [item.person for item in ordered], tious)


def paired_metrics(
    recordings: Sequence[Recording],
    models: Sequence[tuple[Mapping[str, Events], Mapping[str, Coding]]],
    behaviours: Sequence[str],
    tious: Sequence[float],
) -> dict[str, Pair]:
    """mAP, AP and time-based kappa of two models, each given as its detections and its final bouts.

    Kappa is over the time that both coded, and beside it stands the share that each declined.
    """
    recordings = sorted(recordings, key=lambda item: item.name)
    truth, resamples = {r.name: r.coding for r in recordings}, Resamples([r.person for r in recordings])
    tables = []
    for found in (*(detections for detections, _ in models), blind_detections(recordings, recordings)):
        matches = match(truth, found, tious)
        tables.append(resampled_ap({label: matches[label] for label in behaviours}, resamples, len(tious)))
    a, b, blind = (defined_mean(table, axis=0).T for table in tables)
    names = [*(f"mAP@{tiou}" for tiou in tious), "mAP"]
    metrics = {name: resamples.pair(a[i], b[i], blind[i, 0]) for i, name in enumerate(names)}
    (_, first), (_, second) = models
    shared = [both_coded(both_coded(item, first[item.name]), second[item.name]) for item in recordings]
    tallies = [Agreement(shared, codings, behaviours).tallies for codings in (first, second)]
    for row, label in enumerate(behaviours):
        a, b, blind = (table[row, :, -1] for table in tables)
        metrics[f"{label}/AP"] = resamples.pair(a, b, blind[0], matches[label].coded)
        coded = Resamples(tallies[0][label].people)
        a, b = (rates(coded.total(one[label].bins))["kappa"] for one in tallies)
        metrics[f"{label}/time_kappa"] = coded.pair(a, b, 0.0)
        a, b = (resamples.total(declined_seconds(recordings, one, label)[:, 0]).T for one in (first, second))
        if a[0, 0] or b[0, 0]:
            metrics[f"{label}/declined"] = resamples.pair(ratio(*a), ratio(*b), 0.0, matches[label].coded)
    return metrics


def judged_steps(
    recording: Recording, said: Prediction, behaviours: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Twice (behaviours, steps): whether a step's centre is in an event, and if coder and model coded it."""
    recording = both_coded(recording, said.coding)
    centres, coding = recording.stored.grid.centres(recording.stored.steps), recording.coding
    events = coding.coded_events().widened()
    truth = [covers(events.labelled(label).spans, centres) for label in behaviours]
    coded = [covers(recording.codable(label), centres) for label in behaviours]
    return np.array(truth), np.array(coded)


def step_metrics(
    recordings: Sequence[Recording], predictions: Mapping[str, Prediction], behaviours: Sequence[str]
) -> dict[str, dict[str, Estimate]]:
    counts = []
    for item in recordings:
        said = predictions[item.name]
        counts.append(
            [
                count_outcomes(truth[coded], said.steps.get(label, np.zeros_like(coded))[coded])
                for label, truth, coded in zip(behaviours, *judged_steps(item, said, behaviours), strict=True)
            ]
        )
    resamples = Resamples([item.person for item in recordings])
    metrics, judged = rates(resamples.total(np.array(counts))), np.any(counts, axis=2)
    return {
        label: {
            name: resamples.estimate(values[:, column], judged[:, column]) for name, values in metrics.items()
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
            starts = np.arange(
                0, item.duration, max(seconds, item.features.grid.step_s if item.features else 0)
            )
            spans = np.column_stack([starts, (starts + seconds).clip(max=item.duration)])
            parts.append(Events.of(label, spans, rng.random(len(spans))))
        found[item.name] = Events.join(parts)
    return found
