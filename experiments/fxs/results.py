"""The results of a gaze run, from its splits' outcomes."""

from collections.abc import Mapping, Sequence
from typing import Any

from dyadscope.gaze.evaluation.comparison import Comparison
from dyadscope.gaze.preprocessing.encoding import Encoding
from dyadscope.gaze.report import sections as report
from dyadscope.gaze.study import GazeStudy
from dyadscope.io.tables import csv_text
from dyadscope.runs import Run
from experiments.fxs.predictor import Predictor
from experiments.fxs.protocol import Fold
from experiments.fxs.records import Outcome
from experiments.results import Results, fine_tuning

_Outcomes = Mapping[str, Outcome]  # by the name of the fold


def training_results(
    study: GazeStudy,
    folds: Sequence[Fold],
    outcomes: _Outcomes,
    histories: Mapping[str, list[dict[str, float]]],
    parent: Run | None,
    architecture: Mapping[str, Any],
) -> Results:
    backbone = backbone_name(architecture)
    start = fine_tuning(parent, Predictor(parent).trained_on_any) if parent else None
    comparisons = [
        _compare(study, [fold for fold in folds if fold.case == case], outcomes, backbone)
        for case in study.cases
    ]
    encoding = Encoding(**outcomes[folds[0].name]["encoding"])
    return Results(
        f"Gaze classification: {study.root.resolve().name}",
        report.warnings(study, comparisons),
        [table for comparison in comparisons for table in report.tables(study, comparison)],
        report.sections(study, comparisons, histories, encoding.lost_as if encoding.regions else None, start),
        gaze_metrics(study, comparisons, encoding),
        _tables(study, [fold for fold in folds if not fold.permutation], outcomes),
    )


def gaze_metrics(study: GazeStudy, comparisons: Sequence[Comparison], encoding: Encoding) -> dict[str, Any]:
    """The content of metrics.json."""
    cases = {comparison.case.name: comparison.metrics() for comparison in comparisons}
    return {"format": 1, "simulated": study.simulated, "inputs": encoding.inputs, "cases": cases}


def backbone_name(architecture: Mapping[str, Any]) -> str | None:
    """The name of the user's class, if the network has one."""
    backbone = architecture.get("backbone")
    return str(backbone["class_path"]).rpartition(".")[2] if backbone else None


def _compare(
    study: GazeStudy, folds: Sequence[Fold], outcomes: _Outcomes, backbone: str | None
) -> Comparison:
    rounds: dict[int, list[Fold]] = {}
    for fold in folds:
        rounds.setdefault(fold.permutation, []).append(fold)
    real, *shuffled = ((own[0].labels, [outcomes[fold.name] for fold in own]) for own in rounds.values())
    return Comparison.of_outcomes(folds[0].case, study, *real, shuffled, backbone)


def _tables(study: GazeStudy, folds: Sequence[Fold], outcomes: _Outcomes) -> dict[str, bytes]:
    roles = (
        (fold.case.name, fold.number, person, role)
        for fold in folds
        for person, role in fold.split.roles().items()
    )
    predictions = (
        (fold.case.name, model, fold.number, person, study.participants[person].group, probability)
        for fold in folds
        for model, tested in outcomes[fold.name]["models"].items()
        for person, probability in tested.items()
    )
    columns = ["case", "model", "split", "participant", "group", "probability"]
    return {
        "splits.csv": csv_text(["case", "split", "participant", "role"], roles).encode(),
        "predictions.csv": csv_text(columns, predictions).encode(),
    }
