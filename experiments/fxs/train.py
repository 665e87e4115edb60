"""`dyadscope train-fxs`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from lightning.pytorch.cli import LightningArgumentParser

from datamodules.gaze import GazeDataModule
from dyadscope.gaze.comparison import Comparison
from dyadscope.gaze.confounds import RATE
from dyadscope.gaze.eligibility import Eligibility
from dyadscope.gaze.encoding import choose_inputs
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.quality import quality_notices
from dyadscope.gaze.study import GazeStudy
from dyadscope.gaze.training_people import trained_on
from dyadscope.reports import gaze as report
from dyadscope.runs import Run, reading
from dyadscope.tables import csv_text
from experiments.config import Config, Task
from experiments.fxs.fit import confound_predictions, outcome_of, run_fold
from experiments.fxs.protocol import Evaluation, Fold, plan
from experiments.parallel import add_jobs_option, side_by_side
from experiments.training import Results, Training, conduct, outputs_of, tell
from lightning_modules.classifier import GazeClassifier

_Outcomes = Mapping[str, Mapping[str, Any]]  # by the name of the fold


def _add_options(parser: LightningArgumentParser) -> None:
    add_jobs_option(parser)
    parser.add_argument("--data.cache", type=str | None, help="Where to keep the faces found in videos.")


TASK = Task(
    "fxs",
    "Train, test and report the gaze classifier, for each case group against the controls.",
    {"model": GazeClassifier, "data": GazeDataModule, "evaluation": Evaluation},
    {"max_epochs": 4, "gradient_clip_val": 1.0},
    add_options=_add_options,
)


def train(config: Config) -> Run:
    evaluation, options = Evaluation(**config.options("evaluation")), config.options("data")
    study = load_study(config.study, config.config.data.cache)
    study = study.usable_for(choose_inputs(study.sequences, options["inputs"]))
    tell([*study.notices, *quality_notices(study)])
    folds = plan(study, evaluation, config.seed)
    # Built here once, so that a bad option is refused before the run has a folder.
    data = GazeDataModule(study.sequences, folds[0].labels, folds[0].split, 0, **options)
    sizes = GazeClassifier(data.encoding.channels, 0, **config.options("model")).sizes

    def work(training: Training) -> Results | None:
        side_by_side(training, partial(run_fold, study), folds)
        if not training.is_first:
            return None
        outcomes = {fold.name: outcome_of(training.run, fold) for fold in folds}
        real = [fold for fold in folds if not fold.permutation]
        for fold in real:  # a resumed run's finished splits may lack a confound
            if RATE not in outcomes[fold.name]["confounds"]:
                outcomes[fold.name]["confounds"] = confound_predictions(study, fold)
        with reading(training.run.folder):
            comparisons = [
                _compare(study, [fold for fold in folds if fold.case == case], outcomes)
                for case in study.cases
            ]
            fits = {
                fold.name: {"name": fold.name}
                | {key: outcomes[fold.name][key] for key in ("encoding", "slope")}
                for fold in real
            }
        _write_tables(training.run, study, real, outcomes)
        histories = {f"{fold.case.name}, split {fold.number}": training.history(fold.name) for fold in real}
        predictor = {
            "network": sizes,
            "window_steps": data.width,
            "vote": evaluation.vote,
            "vote_stride": data.vote_stride,
            "setup": study.setup,
            "shared_calibration": study.shared_calibration,
            "simulated": study.simulated,
            "eligibility": asdict(Eligibility.of_study(list(study.sequences.values()), data.encoding.inputs)),
            "cases": [
                {
                    "case": asdict(case),
                    "fits": [fits[fold.name] for fold in real if fold.case == case],
                }
                for case in study.cases
            ],
            "trained_on": {
                case.name: trained_on(study, (fold.split for fold in real if fold.case == case)).to_json()
                for case in study.cases
            },
        }
        return Results(
            f"Gaze classification: {study.root.resolve().name}",
            report.warnings(study, comparisons),
            [table for comparison in comparisons for table in report.tables(study, comparison)],
            report.sections(
                study, comparisons, histories, data.encoding.lost_as if data.encoding.regions else None
            ),
            {
                "format": 1,
                "simulated": study.simulated,
                "inputs": data.encoding.inputs,
                "cases": {comparison.case.name: comparison.metrics() for comparison in comparisons},
            },
            predictor,
        )

    return conduct(config, study.fingerprint(), work)


def _compare(study: GazeStudy, folds: Sequence[Fold], outcomes: _Outcomes) -> Comparison:
    rounds: dict[int, list[Fold]] = {}
    for fold in folds:
        rounds.setdefault(fold.permutation, []).append(fold)
    real, *shuffled = ((own[0].labels, [outcomes[fold.name] for fold in own]) for own in rounds.values())
    return Comparison.of_outcomes(folds[0].case, study, *real, shuffled)


def _write_tables(run: Run, study: GazeStudy, folds: Sequence[Fold], outcomes: _Outcomes) -> None:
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
    tables = {
        "splits.csv": csv_text(["case", "split", "participant", "role"], roles),
        "predictions.csv": csv_text(columns, predictions),
    }
    outputs_of(run).write({run.folder / name: text.encode() for name, text in tables.items()})
