"""The results of a behaviour run, from its fitted splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dyadscope.behaviour.checking import missing_behaviours
from dyadscope.behaviour.decoding.bouts import BoutDecoder, Prediction
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.evaluation.run_metrics import RunMetrics, TestedSplit
from dyadscope.behaviour.export.prediction_files import run_prediction_files
from dyadscope.behaviour.inputs.model_inputs import ModelInputs
from dyadscope.behaviour.report.methods import Procedure, methods
from dyadscope.behaviour.report.sections import BehaviourReport
from dyadscope.behaviour.report.streams import reliance
from dyadscope.behaviour.review.curve import review_curve
from dyadscope.behaviour.review.recording import Reviewable
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.io.tables import csv_text
from dyadscope.reports.blocks import SIMULATED
from dyadscope.runs import Run
from dyadscope.splits import Split
from experiments.results import Results, fine_tuning
from experiments.tal.predictor import trained_on
from experiments.tal.protocol import Protocol
from experiments.tal.records import Model, Record
from experiments.tal.review import reviewable


@dataclass(frozen=True)
class Fitted:
    """One split's models, and their predictions."""

    split: Split
    by_subset: dict[str, list[Recording]]
    models: list[Model]
    networks: list[str]  # each one's description
    fits: list[str]  # the names of all that was fitted on the way
    decoder: BoutDecoder
    validation: dict[str, Prediction]
    test: dict[str, Prediction]
    inputs: list[ModelInputs]  # of the models that have them
    outputs: dict[str, StepOutputs]  # of the test recordings that have a second coder


def training_results(
    study: BehaviourStudy,
    folds: Sequence[Fitted],
    histories: Mapping[str, list[dict[str, float]]],
    protocol: Protocol,
    preset: str,
    seed: int,
    parent: Run | None,
) -> Results:
    tested = [TestedSplit(fold.by_subset, fold.decoder, fold.validation, fold.test) for fold in folds]
    evaluation = RunMetrics(study, tested, protocol.tious)
    if relied := reliance([one for fold in folds for one in fold.inputs]):
        evaluation.metrics["streams"] = relied
    if curve := _review_curve(folds, study.behaviours):
        evaluation.metrics["review"] = curve
    report = BehaviourReport(evaluation)
    warnings = [SIMULATED] if study.simulated else []
    for number, fold in enumerate(folds, 1):
        place = f"Fold {number}: " if len(folds) > 1 else ""
        warnings += [place + notice for notice in missing_behaviours(study, fold.by_subset)]
    networks = " or ".join(dict.fromkeys(network for fold in folds for network in fold.networks))
    streams = list(study.made_with["streams"]) if study.made_with else []
    start = fine_tuning(parent, trained_on(parent, parent.predictor(Record))) if parent else None
    procedure = Procedure(networks, preset, seed, protocol.members, protocol.per_behaviour, streams, start)
    sections = report.sections(methods(evaluation, histories, procedure), histories)

    roles = [(number, *row) for number, fold in enumerate(folds, 1) for row in fold.split.roles().items()]
    recordings = [item for fold in folds for item in fold.by_subset["test"]]
    files = {"splits.csv": csv_text(["split", "person", "role"], roles).encode()}
    files |= prediction_files(evaluation, recordings)
    title = f"Behaviour localization: {study.root.resolve().name}"
    return Results(title, warnings, report.tables(), sections, evaluation.metrics, files)


def _review_curve(folds: Sequence[Fitted], behaviours: Sequence[str]) -> dict[str, Any] | None:
    tested_in = {name: fold for fold in folds for name in fold.outputs}

    def source(item: Recording) -> Reviewable:
        fold = tested_in[item.name]
        return reviewable(item, fold.outputs[item.name], fold.decoder, next(iter(fold.inputs), None))

    return review_curve([item for fold in folds for item in fold.by_subset["test"]], source, behaviours)


def prediction_files(evaluation: RunMetrics, recordings: Sequence[Recording]) -> dict[str, bytes]:
    """The test recordings' ranked detections, final bouts and summary, by file name."""
    files = run_prediction_files(Path(), recordings, evaluation.predictions, evaluation.decoder.scheme)
    return {path.name: content for path, content in files.items()}
