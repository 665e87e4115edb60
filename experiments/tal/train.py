"""A behaviour localization run, from the study to its results."""

from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from dyadscope.behaviour.bouts import Coder
from dyadscope.behaviour.checking import missing_behaviours
from dyadscope.behaviour.copies import digests
from dyadscope.behaviour.delivery import run_prediction_files
from dyadscope.behaviour.extraction import with_features
from dyadscope.behaviour.loading import fingerprint, load_for_training
from dyadscope.behaviour.study import BehaviourStudy
from dyadscope.errors import require
from dyadscope.features.cache import default_cache
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import Signature, shared_signature, signature
from dyadscope.people import TrainedOn
from dyadscope.reports.behaviour import BehaviourReport, Tested
from dyadscope.reports.blocks import SIMULATED
from dyadscope.runs import Run
from dyadscope.splits import Split
from dyadscope.tables import csv_text
from experiments.config import Config
from experiments.tal.fit import Fitted, fit_split, procedure_of
from experiments.tal.protocol import Protocol
from experiments.training import Results, Training, conduct, outputs_of, tell


def train(config: Config) -> Run:
    protocol = Protocol(**config.options("protocol"))
    stored, made_with = _with_features(load_for_training(config.study), config)
    tell(stored.notices)
    study, splits = protocol.regrid(stored), protocol.splits(stored)

    def work(training: Training) -> Results | None:
        folds = [
            fit_split(training, study, split, protocol, f"fold{number}-" if protocol.folds else "")
            for number, split in enumerate(splits, 1)
        ]
        if not training.is_first:
            return None
        coder = Coder.mean([fold.coder for fold in folds])
        _write_tables(training.run, splits, folds, coder)
        predictor = _predictor(stored, protocol, folds) | {"coder": coder.to_json(), "features": made_with}
        return _results(training, study, folds, predictor)

    return conduct(config, fingerprint(stored), work)


def _with_features(study: BehaviourStudy, config: Config) -> tuple[BehaviourStudy, Signature | None]:
    """The study with features, and how they were made if that is known."""
    lacking = [item.name for item in study.recordings if not item.features]
    if not lacking:
        return study, shared_signature([path for item in study.recordings for path in item.stored.paths])
    require(
        len(lacking) == len(study.recordings),
        f"{study.root}: some recordings have features, but not {', '.join(lacking)}. "
        "Add theirs, or remove features/ to extract all from the videos.",
    )
    settings = ExtractSettings(**config.options("extract"))
    cache = Path(config.config.data.cache or default_cache(study.root))
    return replace(study, recordings=with_features(study.recordings, settings, cache)), signature(settings)


def _write_tables(run: Run, splits: list[Split], folds: list[Fitted], coder: Coder) -> None:
    roles = [(number, *row) for number, split in enumerate(splits, 1) for row in split.roles().items()]
    tested = {name: prediction for fold in folds for name, prediction in fold.test.items()}
    recordings = [item for fold in folds for item in fold.sides["test"]]
    splits_table = {run.folder / "splits.csv": csv_text(["split", "person", "role"], roles).encode()}
    outputs_of(run).write(splits_table | run_prediction_files(run.folder, recordings, tested, coder.scheme))


def _results(
    training: Training, study: BehaviourStudy, folds: list[Fitted], predictor: dict[str, Any]
) -> Results:
    histories = {name: training.history(name) for fold in folds for name in fold.fits}
    tested = [Tested(fold.sides, fold.coder, fold.validation, fold.test) for fold in folds]
    report = BehaviourReport(study, tested, histories)
    warnings = [SIMULATED] if study.simulated else []
    for number, fold in enumerate(folds, 1):
        place = f"Fold {number}: " if len(folds) > 1 else ""
        warnings += [place + notice for notice in missing_behaviours(study, fold.sides)]
    sections = report.sections(procedure_of(training, folds, predictor["features"]))
    title = f"Behaviour localization: {study.root.resolve().name}"
    return Results(title, warnings, report.tables(), sections, report.metrics, predictor)


def _predictor(stored: BehaviourStudy, protocol: Protocol, folds: list[Fitted]) -> dict[str, Any]:
    grids = Counter(item.stored.grid for item in stored.recordings)
    names = {item.name for fold in folds for item in fold.sides["train"] + fold.sides["val"]}
    trained = [item for item in stored.recordings if item.name in names]
    return {
        "trained_on": TrainedOn.of(
            trained, (one for item in trained for one in digests(item)), stored.simulated
        ).to_json(),
        "simulated": stored.simulated,
        "grids": [asdict(grid) for grid, _ in grids.most_common()],
        "pool": protocol.pool(stored),
        "models": [model for fold in folds for model in fold.models],
    }
