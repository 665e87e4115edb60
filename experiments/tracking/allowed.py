"""All that W&B may be sent. A new setting or figure stays on the machine until it is named here.

Behaviours and case groups go by number, since their names are the user's text.
"""

from collections.abc import Mapping
from typing import Any

from dyadscope.features.settings import ExtractSettings
from dyadscope.metrics.participants import FIGURES
from dyadscope.runs import Run
from experiments.config import Config
from experiments.scores import StoredEstimates
from experiments.task import task_of_run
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
_NAMES = {*FIGURES, *_BY_STEP, "epoch", "loss", "mAP", "AP"}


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
    return {key: value for key, value in row.items() if _is_listed(key)}


def tested_figures(run: Run) -> StoredEstimates:
    scores = task_of_run(run).scores.anonymous_test_scores(run)
    return {name: one for name, one in scores.items() if _is_listed(name)}


def _is_listed(metric: str) -> bool:
    return metric.rpartition("/")[2].partition("@")[0] in _NAMES
