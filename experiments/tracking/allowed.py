"""All that W&B may be sent. A new setting or figure stays on the machine until it is named here.

Behaviours and case groups go by number, since their names are the user's text.
"""

from collections.abc import Mapping
from typing import Any

from dyadscope.features.settings import ExtractSettings
from dyadscope.metrics.ap import THRESHOLDS
from dyadscope.metrics.participants import FIGURES
from dyadscope.runs import Run
from experiments.config import Config
from experiments.validation import SCORES
from lightning_modules.networks.localizers import network_class

# The parser holds each of these to a number, a switch or one of our own words.
_SETTINGS = {
    "trainer": "max_epochs max_steps precision gradient_clip_val accumulate_grad_batches num_nodes",
    "model": "kind optimizer lr weight_decay width levels jitter refine regression "
    "hidden layers transitions momentum schedule",
    "data": "batch_size crop crop_steps epoch_batches window_s inputs epoch_windows vote_stride "
    "jitter dropout reverse",
    "protocol": "refit val_share test_share folds split_seed per_behaviour members step_frames",
    "decode": "nms nms_strength vote floor threshold bouts_from infer_exclusive",
    "evaluation": "splits test_share val_share vote keep baselines permutations",
    "extract": "step fps",
}
_BY_STEP = ("sensitivity", "specificity", "precision", "f1", "macro_f1", "accuracy", "majority")
_MODELS = ("rnn", "logistic", "cnn", "svm", "naive_bayes", "hmm")
_CURVES = {"epoch", "train/loss", *SCORES["tal"], *SCORES["fxs"], *(f"val/{name}" for name in _BY_STEP)}

Figures = dict[str, dict[str, float | None]]  # each one's value, low and high


def settings(config: Config) -> dict[str, Any]:
    known = config.identity()
    keys = [f"{group}.{name}" for group, names in _SETTINGS.items() for name in names.split()]
    chosen = {"task": config.task.name, "preset": config.config.preset, "seed_everything": config.seed}
    if streams := known.get("extract.streams"):
        chosen["extract.streams"] = ExtractSettings(streams=streams).streams  # refuses any other word
    if "model.kind" in known:
        network_class(known["model.kind"])  # likewise
    return chosen | {key: known[key] for key in keys if key in known}


def curve_point(row: Mapping[str, float]) -> dict[str, float]:
    return {key: value for key, value in row.items() if key in _CURVES}


def tested_figures(run: Run) -> Figures:
    """Figures over all test people together."""
    figures, metrics = {}, run.metrics
    if run.manifest["task"] == "fxs":
        for number, case in enumerate(metrics["cases"].values(), 1):
            for model in (name for name in _MODELS if name in case["models"]):
                for name in (*FIGURES, "majority"):
                    figures[f"test/case{number}/{model}/{name}"] = case["models"][model][name]
        return figures

    test = metrics["test"]
    figures["test/mAP"], figures["test/blind/mAP"] = test["mAP"]["mean"], test["blind"]["mAP"]["mean"]
    figures |= {f"test/mAP@{tiou}": test["mAP"][str(tiou)] for tiou in THRESHOLDS}
    for number, (label, steps) in enumerate(sorted(test["steps"].items()), 1):
        figures |= {f"test/behaviour{number}/{name}": steps[name] for name in _BY_STEP}
        if label in test["AP"]:
            figures[f"test/behaviour{number}/AP"] = test["AP"][label]["mean"]
    return figures
