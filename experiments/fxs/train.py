"""Training on a gaze study: its options, and its plan from the study to the results."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from datamodules.gaze import GazeData
from dyadscope.errors import listed, require
from dyadscope.gaze.evaluation.eligibility import Eligibility
from dyadscope.gaze.evaluation.quality import quality_notices
from dyadscope.gaze.evaluation.training_people import trained_on
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.preprocessing.encoding import choose_inputs
from dyadscope.gaze.preprocessing.sequence import RATE_HZ
from dyadscope.gaze.study import GazeStudy, gaze_contents
from experiments.config import Config, Options
from experiments.fitting import Training
from experiments.fxs.fit import classifier_for, data_for, fit_fold, outcome_of
from experiments.fxs.parent import Parent
from experiments.fxs.protocol import Evaluation, Fold, folds_of
from experiments.fxs.records import Outcome
from experiments.fxs.results import training_results
from experiments.parallel import add_jobs_option, run_in_parallel
from experiments.results import Results
from experiments.training import Plan, log_once, parent_run, with_parent
from lightning_modules.classifier import GRU_OPTIONS, GazeClassifier

OPTIONS = Options(
    "Train, test and report the gaze classifier, for each case group against the controls. Repeat the "
    "command to resume it.",
    {"model": GazeClassifier, "data": GazeData, "evaluation": Evaluation},
    {"max_epochs": 4, "gradient_clip_val": 1.0},
    add_options=add_jobs_option,
)


def plan(config: Config) -> Plan:
    parent = Parent.of(run) if (run := parent_run(config)) else None
    _refuse_unused(config, parent)
    evaluation, study = Evaluation(**config.options("evaluation")), load_study(config.study, config.cache)
    inputs = choose_inputs(
        study.sequences, parent.record.eligibility.inputs if parent else config.options("data")["inputs"]
    )
    study = study.usable_for(inputs)
    study = _for_fine_tuning(study, parent) if parent else study
    log_once([*study.notices, *quality_notices(study)])
    folds = folds_of(study, evaluation, config.seed)
    # Built once here, so that a bad value is refused before the run has a folder.
    module = classifier_for(config, folds[0], parent)
    module.size_to(data_for(config, study, folds[0], 0))

    def work(training: Training) -> tuple[Results, dict[str, Any]] | None:
        run_in_parallel(training, partial(fit_fold, study, parent), folds)
        if not training.is_first:
            return None
        outcomes = {fold.name: outcome_of(training.run, study, fold) for fold in folds}
        real = [fold for fold in folds if not fold.permutation]
        histories = {f"{fold.case.name}, split {fold.number}": training.history(fold.name) for fold in real}
        sizes = {
            "network": module.spec.architecture,
            "window_steps": module.spec.window_steps,
            "vote": evaluation.vote,
            "vote_stride": module.spec.vote_stride,
        }
        eligibility = asdict(Eligibility.of_study(list(study.sequences.values()), inputs))
        record = sizes | {"eligibility": eligibility} | _record(study, real, outcomes, parent)
        return training_results(study, folds, outcomes, histories, run, module.spec.architecture), record

    return Plan(with_parent(study.fingerprint(), run), work)


def _refuse_unused(config: Config, parent: Parent | None) -> None:
    if parent:
        record, encoding = parent.record, parent.record.cases[0].fits[0].encoding
        same = parent.network_options | {
            "data.window_s": record.window_steps / RATE_HZ,
            "data.vote_stride": record.vote_stride,
            "data.inputs": encoding.inputs,
            "data.lost_as": encoding.lost_as,
        }
        fixed = [*(f"model.{name}" for name in ("backbone", *GRU_OPTIONS)), *same]
        config.refuse_unused(dict.fromkeys(fixed, "the network and its inputs are those of --from_run"), same)
    unused = GazeClassifier.unused_options(config.options("model"))
    config.refuse_unused({f"model.{name}": reason for name, reason in unused.items()})


def _for_fine_tuning(study: GazeStudy, parent: Parent) -> GazeStudy:
    """The study without the parent run's people, as any split could test them."""
    people, known = list(study.participants.values()), parent.record.eligibility
    seen = parent.trained_on.among(people, gaze_contents(people))
    require(
        len(seen) < len(people),
        f"{parent.run.folder} was trained on everyone in {study.root}. Add other people.",
    )
    unknown = sorted({name for one in people for name in one.sequence.region_names} - set(known.regions))
    require(
        "regions" not in known.inputs or not unknown,
        f"{parent.run.folder} has no input for the regions {listed(unknown)}. Name them as it does.",
    )
    notices = [f"Left out, as the run to start from was trained on them: {listed(sorted(seen))}."] * bool(
        seen
    )
    others = {one.name: one for one in people if one.name not in seen}
    return replace(study, participants=others, notices=(*study.notices, *notices))


def _record(
    study: GazeStudy, folds: Sequence[Fold], outcomes: Mapping[str, Outcome], parent: Parent | None
) -> dict[str, Any]:
    """What `records.Record` holds of the study and its splits, as JSON."""
    cases, people = [], {}
    for case in study.cases:
        own = [fold for fold in folds if fold.case == case]
        fits = [
            {
                "name": fold.name,
                "encoding": outcomes[fold.name]["encoding"],
                "slope": outcomes[fold.name]["slope"],
            }
            for fold in own
        ]
        cases.append({"case": asdict(case), "fits": fits})
        known = trained_on(study, (fold.split for fold in own))
        people[case.name] = (known | parent.trained_on if parent else known).to_json()
    return {
        "setup": study.setup,
        "shared_calibration": study.shared_calibration,
        "simulated": study.simulated,
        "cases": cases,
        "trained_on": people,
    }
