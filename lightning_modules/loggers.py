"""A Weights & Biases logger that sends only the metrics and hyperparameters listed here.

Behaviours and case groups are numbered, since their names are the user's text.
"""

import os
import re
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.loggers.logger import rank_zero_experiment
from lightning.pytorch.utilities import rank_zero_only

from dyadscope.errors import InputError
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.metrics.participants import METRIC_NAMES

_MODELS = "rnn|logistic|cnn|svm|naive_bayes|hmm"
_METRIC = re.compile(
    rf"epoch|(train|val|test)/((behaviour|case)\d+/)?((blind|{_MODELS})/)?"
    rf"(m?AP(@[01]\.\d+)?|loss|log_loss|macro_f1|majority|{'|'.join(METRIC_NAMES)})"
)
_HYPERPARAMETER = re.compile(
    r"""task|preset|seed_everything
    |(trainer\.)?(max_epochs|max_steps|precision|gradient_clip_val|accumulate_grad_batches|num_nodes)
    |(model\.)?(kind|optimizer|lr|weight_decay|width|levels|jitter|refine|regression|hidden|layers
        |transitions|momentum|schedule|scheduler_interval)
    |(data\.)?(batch_size|crop|crop_steps|epoch_batches|window_s|inputs|epoch_windows|vote_stride|jitter
        |dropout|reverse)
    |protocol\.(refit|val_share|test_share|folds|split_seed|per_behaviour|members|step_frames|tious)
    |decode\.(nms|nms_strength|vote|floor|threshold|bouts_from|infer_exclusive)
    |evaluation\.(splits|test_share|val_share|vote|keep|baselines|permutations)
    |extract\.(step|fps|streams)""",
    re.VERBOSE,
)
# The only text that a hyperparameter may hold. A class path, for one, is never sent.
_STREAMS = "|".join(STREAMS)
_WORD = re.compile(
    rf"""tal|fxs|default|best|paper|paper_classifier|rnn_(128|256|512)|(64|32|16|bf16)-(true|mixed)
    |pyramid|muon|adamw|sgd|cosine|constant|epoch|step|regions|face|movement|hard|linear|gaussian|presence|detections
    |mean|majority|last|val/(loss|auc|accuracy)|{_STREAMS}|{_MODELS}""",
    re.VERBOSE,
)
# Turns off all that the client gathers by itself.
_PRIVATE: dict[str, Any] = {
    "program": "dyadscope",
    "host": "",
    "docker": "",
    "console": "off",
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "label_disable": True,
    "sagemaker_disable": True,
    "config_paths": [],
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


class PrivateWandbLogger(Logger):
    """Logs to W&B without paths, names, console output, system details or checkpoints.

    Args:
        save_dir: Where W&B keeps its files, under `.wandb/`.
        offline: Send nothing until `wandb sync` is run.
        run_id: The W&B run to continue, or to create. By default a new one.
    """

    def __init__(self, save_dir: str | Path = ".", offline: bool = False, run_id: str | None = None) -> None:
        self._save_dir, self._offline, self._run_id = str(save_dir), offline, run_id
        self._experiment: Any = None

    @property
    def name(self) -> str:
        return os.environ.get("WANDB_PROJECT", "dyadscope")

    @property
    def version(self) -> str | None:
        return self._experiment.id if self._experiment else self._run_id

    @property
    @rank_zero_experiment
    def experiment(self) -> Any:
        """The W&B run, started on first use. What is logged to it directly is not filtered."""
        if self._experiment is None:
            os.environ["WANDB_ERROR_REPORTING"] = "false"  # tracebacks hold paths and ids
            import wandb

            try:
                self._experiment = wandb.init(
                    project=None if os.environ.get("WANDB_SWEEP_ID") else self.name,
                    dir=self._save_dir,
                    mode="offline" if self._offline else None,
                    id=self._run_id,
                    resume="allow" if self._run_id and not self._offline else None,
                    reinit="create_new",  # a run that is already open may lack these settings
                    settings=wandb.Settings(use_dot_wandb=True, silent=True, **_PRIVATE),
                )
            except wandb.Error as error:
                raise InputError(f"W&B: {error}\nRun `wandb login`, or train with --wandb=offline.") from None
        return self._experiment

    @rank_zero_only
    def log_hyperparams(self, params: dict[str, Any] | Namespace, *args: Any, **kwargs: Any) -> None:
        allowed = allowed_hyperparameters(vars(params) if isinstance(params, Namespace) else params)
        self.experiment.config.update(allowed, allow_val_change=True)

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if allowed := allowed_metrics(metrics):
            self.experiment.log(allowed)


def allowed_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metrics.items() if _METRIC.fullmatch(name)}


def allowed_hyperparameters(params: Mapping[str, Any]) -> dict[str, Any]:
    return {name: one for name, one in params.items() if _HYPERPARAMETER.fullmatch(name) and _is_safe(one)}


def _is_safe(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_safe, value))
    if isinstance(value, str):
        return all(_WORD.fullmatch(word.strip()) for word in value.split(","))
    return isinstance(value, int | float | None)
