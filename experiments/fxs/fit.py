"""Everything that is fitted and tested on one split."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from datamodules.gaze import GazeData
from dyadscope.errors import require
from dyadscope.gaze.evaluation.attention import summarise_attention
from dyadscope.gaze.evaluation.baselines import BASELINES, TrainingData
from dyadscope.gaze.evaluation.comparison import NETWORK
from dyadscope.gaze.evaluation.confounds import RATE, confounds_of, predict_alone
from dyadscope.gaze.evaluation.voting import fit_slope, scores, sigmoid, vote
from dyadscope.gaze.preprocessing.sequence import RATE_HZ
from dyadscope.gaze.study import GazeStudy
from dyadscope.io.storage import write_json
from dyadscope.runs import Run
from experiments.config import Config
from experiments.fitting import Training
from experiments.fxs.parent import Parent
from experiments.fxs.protocol import CNN, Evaluation, Fold
from experiments.fxs.records import OUTCOME, Outcome, read_outcome
from lightning_modules.callbacks.participants import ParticipantMetrics
from lightning_modules.classifier import GazeClassifier


def data_for(config: Config, study: GazeStudy, fold: Fold, seed: int) -> GazeData:
    return GazeData.of_split(study, fold.case, fold.labels, fold.split, seed, **config.options("data"))


def classifier_for(config: Config, fold: Fold, parent: Parent | None) -> GazeClassifier:
    module = GazeClassifier(config.config.evaluation.vote, **config.options("model"))
    return parent.start(module, fold.case) if parent else module


def outcome_of(run: Run, study: GazeStudy, fold: Fold) -> Outcome:
    outcome = read_outcome(run, fold.name, shuffled=bool(fold.permutation))
    require(
        all(
            tested.keys() == set(fold.split.test)
            for tested in (outcome["models"].get(NETWORK, {}), *outcome["models"].values())
        ),
        f"{run.fit_folder(fold.name) / OUTCOME} is of another split. Delete its folder, and train again.",
    )
    if not fold.permutation and RATE not in outcome["confounds"]:  # stored before the equipment was checked
        outcome["confounds"] = confound_predictions(study, fold)
    return outcome


def fit_fold(study: GazeStudy, parent: Parent | None, training: Training, fold: Fold) -> None:
    """Fit the network and its baselines on one split, and store the outcome."""
    folder, config = training.run.fit_folder(fold.name), training.config
    if (folder / OUTCOME).exists() or training.run.finished:
        return
    evaluation = Evaluation(**config.options("evaluation"))
    data = data_for(config, study, fold, training.seed_of(fold.name))
    baselines: list[str] = (
        [] if fold.permutation else list(dict.fromkeys(["logistic", *evaluation.baselines]))
    )

    def fit(name: str, build: Callable[[], GazeClassifier]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The log-odds of the validation windows, and all outputs for the test windows."""
        metrics, monitor = ParticipantMetrics(), None if evaluation.keep == "last" else evaluation.keep
        module = training.fit(name, build, data, [metrics], monitor, maximize=monitor != "val/loss")
        trainer = training.trainer(
            [metrics], limit_val_batches=None, limit_test_batches=None, fast_dev_run=False
        )
        trainer.validate(module, data, verbose=False)
        validation = metrics.outputs["log_odds"]
        trainer.test(module, data, verbose=False)
        return validation, metrics.outputs

    validation, outputs = fit(fold.name, partial(classifier_for, config, fold, parent))
    log_odds = {NETWORK: (validation, outputs["log_odds"])}
    if CNN in baselines:
        validation, tested = fit(f"{fold.name}-{CNN}", partial(GazeClassifier, evaluation.vote, "cnn"))
        log_odds[CNN] = validation, tested["log_odds"]
    if not training.is_first:
        return

    for name in baselines:
        if name in BASELINES:
            log_odds[name] = fit_baseline(name, data)
    slopes, models = {}, {}
    for name in (NETWORK, *baselines):
        slopes[name], models[name] = judge(data, *log_odds[name], evaluation)

    outcome: dict[str, Any] = {"models": models}
    if not fold.permutation:
        outcome |= {
            "encoding": asdict(data.encoding),
            "slope": slopes[NETWORK],
            "labels": fold.labels,
            "families": {person: name for person, name in study.families().items() if person in fold.labels},
            "subjects": {person: study.participants[person].subject for person in fold.labels},
            "validation": _calibrated(
                scores(data.windows("val"), log_odds[NETWORK][0], evaluation.vote), slopes[NETWORK]
            ),
            "confounds": confound_predictions(study, fold),
            "by_seconds": _by_seconds(data, outputs["log_odds"], evaluation, slopes[NETWORK]),
            "attention": summarise_attention(
                data.windows("test"), outputs["attention"], study.sequences, data.encoding.inputs
            ),
        }
    write_json(folder / OUTCOME, outcome)
    if fold.permutation:
        training.run.checkpoint(fold.name).unlink()


def confound_predictions(study: GazeStudy, fold: Fold) -> dict[str, dict[str, float]]:
    """The test people's probabilities from each confound alone."""
    confounds = confounds_of([study.participants[person] for person in fold.labels])
    return {name: predict_alone(values, fold.labels, fold.split) for name, values in confounds.items()}


def fit_baseline(name: str, data: GazeData) -> tuple[np.ndarray, np.ndarray]:
    """Fit one of BASELINES, and give the log-odds of the validation windows and of the test windows."""
    rng = np.random.default_rng(data.seed)
    score = BASELINES[name](
        TrainingData(data.windows("train"), data.train_labels, data.encoding.region_channels, rng)
    )
    return score(data.windows("val")), score(data.windows("test"))


def judge(
    data: GazeData, validation: np.ndarray, test: np.ndarray, evaluation: Evaluation
) -> tuple[float, dict[str, float]]:
    """From the log-odds of windows: the calibration's slope, and each test recording's probability."""
    slope = fit_slope(
        scores(data.windows("val"), validation, evaluation.vote), data.labels, data.windows("val").shares
    )
    return slope, _calibrated(scores(data.windows("test"), test, evaluation.vote), slope)


def _calibrated(voted: dict[str, float], slope: float) -> dict[str, float]:
    return {person: float(sigmoid(slope * score)) for person, score in voted.items()}


def _by_seconds(
    data: GazeData, log_odds: np.ndarray, evaluation: Evaluation, slope: float
) -> dict[str, dict[str, float]]:
    """Probabilities from the first window's worth of each recording, then twice that, and so on to the end.

    Someone with no usable gaze by then stands at one half.
    """
    windows, longest = (
        data.windows("test"),
        max(len(data.study.participants[person].sequence) for person in data.labels),
    )
    doublings = max(0, int(np.ceil(np.log2(longest / windows.width))))
    curve = {}
    for steps in np.minimum(windows.width * 2 ** np.arange(doublings + 1), longest):
        within = windows.starts + windows.lengths <= steps
        early = {person: log_odds[own][within[own]] for person, own in windows.by_person()}
        voted = {person: vote(own, evaluation.vote) if len(own) else 0.0 for person, own in early.items()}
        curve[f"{steps / RATE_HZ:g}"] = _calibrated(voted, slope)
    return curve
