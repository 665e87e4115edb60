"""The results of a gaze run, from its splits' outcomes."""

from collections.abc import Mapping, Sequence

from dyadscope.gaze.comparison import Comparison
from dyadscope.gaze.encoding import Encoding
from dyadscope.gaze.study import GazeStudy
from dyadscope.reports import gaze as report
from dyadscope.runs import Run
from dyadscope.tables import csv_text
from experiments.fxs.protocol import Fold
from experiments.fxs.records import Outcome
from experiments.results import Results

_Outcomes = Mapping[str, Outcome]  # by the name of the fold


def training_results(
    study: GazeStudy,
    folds: Sequence[Fold],
    outcomes: _Outcomes,
    histories: Mapping[str, list[dict[str, float]]],
    parent: Run | None,
) -> Results:
    comparisons = [
        _compare(study, [fold for fold in folds if fold.case == case], outcomes) for case in study.cases
    ]
    encoding = Encoding(**outcomes[folds[0].name]["encoding"])
    return Results(
        f"Gaze classification: {study.root.resolve().name}",
        report.warnings(study, comparisons),
        [table for comparison in comparisons for table in report.tables(study, comparison)],
        report.sections(study, comparisons, histories, encoding.lost_as if encoding.regions else None),
        {
            "format": 1,
            "simulated": study.simulated,
            "inputs": encoding.inputs,
            "cases": {comparison.case.name: comparison.metrics() for comparison in comparisons},
        },
        _tables(study, [fold for fold in folds if not fold.permutation], outcomes),
    )


def _compare(study: GazeStudy, folds: Sequence[Fold], outcomes: _Outcomes) -> Comparison:
    rounds: dict[int, list[Fold]] = {}
    for fold in folds:
        rounds.setdefault(fold.permutation, []).append(fold)
    real, *shuffled = ((own[0].labels, [outcomes[fold.name] for fold in own]) for own in rounds.values())
    return Comparison.of_outcomes(folds[0].case, study, *real, shuffled)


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
