"""Everything that is fitted and tested on one split."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from datamodules.gaze import GazeDataModule
from dyadscope.gaze.attention import summarise_attention
from dyadscope.gaze.baselines import BASELINES, Lesson
from dyadscope.gaze.comparison import NETWORK
from dyadscope.gaze.confounds import confounds_of, predict_alone
from dyadscope.gaze.sequence import RATE_HZ
from dyadscope.gaze.study import GazeStudy
from dyadscope.gaze.voting import fit_slope, scores, sigmoid, vote
from dyadscope.runs import Run, reading
from dyadscope.storage import write_json
from dyadscope.text import read_json
from experiments.fxs.protocol import Evaluation, Fold
from experiments.training import Training
from lightning_modules.callbacks.participants import ParticipantMetrics
from lightning_modules.classifier import GazeClassifier
from lightning_modules.networks.gaze import NETWORKS

_OUTCOME = "outcome.json"  # exists once the fold is finished


def outcome_of(run: Run, fold: Fold) -> dict[str, Any]:
    path = run.fit_folder(fold.name) / _OUTCOME
    outcome = read_json(path)
    with reading(path):
        parts = ("models",) if fold.permutation else ("models", "confounds", "by_seconds")
        for tested in (
            outcome["models"][NETWORK],
            *(one for part in parts for one in outcome[part].values()),
        ):
            if tested.keys() != set(fold.split.test) or not all(0 <= one <= 1 for one in tested.values()):
                raise ValueError("it does not hold a probability for each of this split's test people")
        if not fold.permutation:
            shares, weights = list(outcome["attention"]["kinds"].values()), outcome["attention"]["position"]
            if (
                np.shape(shares)[1:] != (2,)
                or np.ndim(weights) != 1
                or not np.max(shares) * np.max(weights) > 0
            ):
                raise ValueError("its attention cannot be right")
    return outcome


def run_fold(study: GazeStudy, training: Training, fold: Fold) -> None:
    folder, config = training.run.fit_folder(fold.name), training.config
    if (folder / _OUTCOME).exists():
        return
    evaluation = Evaluation(**config.options("evaluation"))
    seed = training.seed_of(fold.name)
    data = GazeDataModule(
        study.sequences, fold.labels, fold.split, seed, study.subjects(), **config.options("data")
    )
    channels, regions = data.encoding.channels, len(data.encoding.regions)
    baselines: list[str] = (
        [] if fold.permutation else list(dict.fromkeys(["logistic", *evaluation.baselines]))
    )

    def classifier(baseline: str | None = None) -> GazeClassifier:
        if baseline:
            return GazeClassifier(channels, regions, NETWORKS[baseline](channels, data.width))
        return GazeClassifier(channels, regions, **config.options("model"))

    def fit(name: str, baseline: str | None = None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The log-odds of the validation windows, and all outputs for the test windows."""
        metrics = ParticipantMetrics(data, evaluation.vote)
        monitor = None if evaluation.keep == "last" else evaluation.keep
        module = training.fit(
            name, partial(classifier, baseline), data, [metrics], monitor, maximize=monitor != "val/loss"
        )
        trainer = training.trainer(
            [metrics], limit_val_batches=None, limit_test_batches=None, fast_dev_run=False
        )
        trainer.validate(module, data, verbose=False)
        validation = metrics.outputs["log_odds"]
        trainer.test(module, data, verbose=False)
        return validation, metrics.outputs

    validation, outputs = fit(fold.name)
    log_odds = {NETWORK: (validation, outputs["log_odds"])}
    for name in baselines:
        if name in NETWORKS:
            validation, tested = fit(f"{fold.name}-{name}", name)
            log_odds[name] = validation, tested["log_odds"]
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
                scores(data.val, log_odds[NETWORK][0], evaluation.vote), slopes[NETWORK]
            ),
            "confounds": confound_predictions(study, fold),
            "by_seconds": _by_seconds(data, outputs["log_odds"], evaluation, slopes[NETWORK]),
            "attention": summarise_attention(
                data.test, outputs["attention"], study.sequences, data.encoding.inputs
            ),
        }
    write_json(folder / _OUTCOME, outcome)
    if fold.permutation:
        training.run.checkpoint(fold.name).unlink()


def confound_predictions(study: GazeStudy, fold: Fold) -> dict[str, dict[str, float]]:
    """The test people's probabilities from each confound alone."""
    confounds = confounds_of([study.participants[person] for person in fold.labels])
    return {name: predict_alone(values, fold.labels, fold.split) for name, values in confounds.items()}


def fit_baseline(name: str, data: GazeDataModule) -> tuple[np.ndarray, np.ndarray]:
    """Fit one of BASELINES, and give the log-odds of the validation windows and of the test windows."""
    rng = np.random.default_rng(data.seed)
    score = BASELINES[name](Lesson(data.train, data.train_labels, data.encoding.region_channels, rng))
    return score(data.val), score(data.test)


def judge(
    data: GazeDataModule, validation: np.ndarray, test: np.ndarray, evaluation: Evaluation
) -> tuple[float, dict[str, float]]:
    """From the log-odds of windows: the calibration's slope, and each test recording's probability."""
    slope = fit_slope(scores(data.val, validation, evaluation.vote), data.labels, data.val.shares)
    return slope, _calibrated(scores(data.test, test, evaluation.vote), slope)


def _calibrated(voted: dict[str, float], slope: float) -> dict[str, float]:
    return {person: float(sigmoid(slope * score)) for person, score in voted.items()}


def _by_seconds(
    data: GazeDataModule, log_odds: np.ndarray, evaluation: Evaluation, slope: float
) -> dict[str, dict[str, float]]:
    """Probabilities from the first window's worth of each recording, then twice that, and so on to the end.

    Someone with no usable gaze by then stands at one half.
    """
    windows, longest = data.test, max(len(data.sequences[person]) for person in data.labels)
    doublings = max(0, int(np.ceil(np.log2(longest / windows.width))))
    curve = {}
    for steps in np.minimum(windows.width * 2 ** np.arange(doublings + 1), longest):
        within = windows.starts + windows.lengths <= steps
        early = {person: log_odds[own][within[own]] for person, own in windows.by_person()}
        voted = {person: vote(own, evaluation.vote) if len(own) else 0.0 for person, own in early.items()}
        curve[f"{steps / RATE_HZ:g}"] = _calibrated(voted, slope)
    return curve
