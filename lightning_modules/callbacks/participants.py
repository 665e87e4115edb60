"""Scores by participant, from the votes of their windows."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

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
        log_odds = torch.tensor(list(voted.values()), dtype=torch.float64)
        figures = participant_figures(log_odds, truth, torch.from_numpy(windows.shares))
        module.log_dict({f"{stage}/{name}": value for name, value in figures.items()})


def participant_figures(log_odds: Tensor, truth: Tensor, weights: Tensor | None = None) -> dict[str, float]:
    """Each recording counts by its weight. An undefined figure is NaN, where torchmetrics would give 0."""
    weights = torch.ones_like(log_odds) if weights is None else weights
    # Hits, false alarms, correct rejections and misses.
    said, is_case = log_odds > 0, truth == 1
    outcomes = torch.stack([said & is_case, said & ~is_case, ~said & ~is_case, ~said & is_case], dim=1)
    counts = weights.numpy() @ outcomes.numpy()
    figures = {name: float(value) for name, value in rates(counts).items() if name in _RATES}
    cases, controls = truth == 1, truth == 0
    wins = ((log_odds[cases, None] - log_odds[controls]).sign() + 1) / 2
    figures["auc"] = float(
        weights[cases] @ wins @ weights[controls] / (weights[cases].sum() * weights[controls].sum())
    )
    figures["loss"] = float(
        weights @ torch.nn.functional.softplus(log_odds * (1 - 2 * truth)) / weights.sum()
    )
    return figures
