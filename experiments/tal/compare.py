"""`compare` for two behaviour runs."""

import csv
import io
import math
from pathlib import Path
from typing import NamedTuple

from dyadscope.behaviour.copies import contents
from dyadscope.behaviour.evaluation.run_metrics import detection_metrics, paired_metrics
from dyadscope.behaviour.layouts.activitynet import read_codings
from dyadscope.behaviour.loading import load_for_training
from dyadscope.behaviour.study import BehaviourStudy, Recording, coded_behaviours
from dyadscope.codes.event_tables import MODEL_COLUMNS
from dyadscope.errors import listed, require
from dyadscope.events import Coding, Events
from dyadscope.io.outputs import was_edited
from dyadscope.io.records import parse_record
from dyadscope.io.tables.writing import unguarded
from dyadscope.io.text import read_text
from dyadscope.limits import TABLE_BYTES
from dyadscope.people import count_subjects
from dyadscope.runs import Run
from experiments.results import Paired, require_shared, require_study
from experiments.tal.evaluate import evaluate_on, tious_of, with_behaviours
from experiments.tal.predictor import trained_on
from experiments.tal.records import Record
from experiments.tal.scores import stored_test


class _HeldOut(NamedTuple):
    """A run's predictions for people whom it was not trained on."""

    study: BehaviourStudy
    detections: dict[str, Events]
    bouts: dict[str, Coding]
    warnings: list[str]


def compare(a: Run, b: Run, study: Path | None, cache: Path | None) -> Paired:
    records = [run.predictor(Record) for run in (a, b)]
    first, second = (_held_out(run, study, cache) for run in (a, b))
    known = [set(record.decoder.thresholds) for record in records]
    labels = sorted(set.intersection(*known, *(set(one.study.behaviours) for one in (first, second))))
    require(labels, f"{a.folder} and {b.folder} have no coded behaviour in common. Name two runs that do.")

    # Two studies may use the same names, so a recording must have the same codes in both.
    ours, theirs = (
        {item.name: with_behaviours(item, labels) for item in one.study.recordings if item.name in one.bouts}
        for one in (first, second)
    )
    named = sorted(ours.keys() & theirs.keys())
    shared = [ours[name] for name in named if _codes(ours[name], labels) == _codes(theirs[name], labels)]
    require_shared(a, b, shared)
    scored = coded_behaviours(shared)
    reasons = {
        "Not compared, as one run or the shared recordings lack them": sorted(
            set.union(*known) - set(scored)
        ),
        "Left out, as their codes differ between the studies": sorted({*named} - {r.name for r in shared}),
    }
    warnings = [f"{reason}: {listed(names)}." for reason, names in reasons.items() if names]
    if tious_of(a) != tious_of(b):
        warnings.append(f"The runs have different t-IoUs. Both are scored at those of {a.folder}.")
    found = [(one.detections, one.bouts) for one in (first, second)]
    return Paired(
        count_subjects(shared),
        paired_metrics(shared, found, scored, tious_of(a)),
        first.study.simulated or any(record.simulated for record in records),
        [*first.warnings, *second.warnings, *warnings],
    )


def _held_out(run: Run, study: Path | None, cache: Path | None) -> _HeldOut:
    """The run's stored test predictions if this is its own study, and otherwise new ones."""
    loaded = load_for_training(run.find_study(study))
    if stored := None if run.exported else _stored(run, loaded):
        return stored
    require_study(run, study)
    evaluation, warnings = evaluate_on(run, loaded, cache)
    return _HeldOut(
        loaded, evaluation.detections, evaluation.codings, [f"{run.folder}: {one}" for one in warnings]
    )


def _stored(run: Run, study: BehaviourStudy) -> _HeldOut | None:
    """None unless the study holds the run's people, and its codes give the run's own mAP again."""
    detections = {name: one.events for name, one in read_codings(run.folder / "predictions.json").items()}
    tested = [item for item in study.recordings if item.name in detections]
    people = trained_on(run, record := run.predictor(Record))
    if len(tested) < len(detections) or not people.among(study.recordings, contents(study.recordings)):
        return None
    again = detection_metrics(tested, detections, tious_of(run))["mAP"]["mean"].value
    if not math.isclose(again, stored_test(run).mAP["mean"]["value"] or 0, abs_tol=1e-4):
        return None
    entries, known = _read_bouts(run.folder / "predictions.csv", tested), record.decoder.thresholds
    bouts = {name: Coding(events).with_labels_read(known) for name, events in entries.items()}
    return _HeldOut(study, detections, bouts, [])


def _read_bouts(path: Path, recordings: list[Recording]) -> dict[str, Events]:
    """A run's final bouts and declined time, on each recording's own clock."""
    require(not was_edited(path), f"{path} was edited, so it is not the model's work. Copy the run again.")
    table = csv.DictReader(io.StringIO(read_text(path, TABLE_BYTES), newline=""))
    cells = [[unguarded(row.get(key) or "") for key in MODEL_COLUMNS[:4]] for row in table]
    rows = parse_record(list[tuple[str, str, float, float]], cells, path)
    bouts = {}
    for item in recordings:
        own = [row for row in rows if row[0] == item.name]
        spans = [[round(time - item.offset, 6) for time in row[2:]] for row in own]
        bouts[item.name] = Events.of([row[1] for row in own], spans)
    return bouts


def _codes(item: Recording, labels: list[str]) -> object:
    return list(item.coding.events.rows()), [item.codable(label).tolist() for label in labels]
