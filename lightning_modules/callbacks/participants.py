"""Scores by participant, from the votes of their windows."""

import math
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torchmetrics.functional.classification import binary_auroc, binary_stat_scores

from datamodules.gaze import GazeDataModule, Scored
from dyadscope.gaze.voting import Vote, scores
from dyadscope.gaze.windows import Windows
from dyadscope.metrics.rates import rates
from lightning_modules.distributed import gather_keyed

_RATES = ("accuracy", "sensitivity", "specificity", "precision", "f1")


class ParticipantMetrics(Callback):
    """Logs accuracy, sensitivity, specificity, precision, F1, AUC and loss under `val/` and `test/`.

    Windows are gathered by number, so any count of processes gives the same figures.
    `outputs` keeps what the module returned for each window in the last pass.
    """

    def __init__(self, data: GazeDataModule, rule: Vote) -> None:
        self.data, self.rule = data, rule
        self.outputs: dict[str, np.ndarray] = {}
        self._batches: dict[int, dict[str, np.ndarray]] = {}

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Scored, *_: Any, **__: Any
    ) -> None:
        self._batches[batch.first] = {key: value.cpu().numpy() for key, value in outputs.items()}

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(pl_module, "val", self.data.val)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(pl_module, "test", self.data.test)

    def _log(self, module: LightningModule, stage: str, windows: Windows) -> None:
        batches, self._batches = list(gather_keyed(self._batches).values()), {}
        self.outputs = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        if len(self.outputs["log_odds"]) < len(windows):  # a sanity check, which sees a few batches
            return
        voted = scores(windows, self.outputs["log_odds"], self.rule)
        truth = torch.tensor([self.data.labels[person] for person in voted], dtype=torch.long)
        figures = participant_figures(torch.tensor(list(voted.values()), dtype=torch.float64), truth)
        module.log_dict({f"{stage}/{name}": value for name, value in figures.items()})


def participant_figures(log_odds: Tensor, truth: Tensor) -> dict[str, float]:
    """A figure that is undefined is NaN, where torchmetrics would give 0."""
    counts = binary_stat_scores((log_odds > 0).long(), truth)[:4].numpy()
    figures = {name: float(value) for name, value in rates(counts).items() if name in _RATES}
    ranks = log_odds.unique(return_inverse=True)[1] / len(log_odds)  # a sigmoid would tie large scores
    figures["auc"] = float(binary_auroc(ranks, truth)) if 0 < truth.sum() < len(truth) else math.nan
    figures["loss"] = float(torch.nn.functional.softplus(log_odds * (1 - 2 * truth)).mean())
    return figures
