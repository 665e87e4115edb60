"""Metrics over participants, from the votes of their windows."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from datamodules.gaze import EvaluationBatch
from dyadscope.gaze.evaluation.voting import fit_slope, vote
from dyadscope.metrics.rates import rates
from lightning_modules.distributed import gather_keyed, log_gathered

_RATES = ("accuracy", "sensitivity", "specificity", "precision", "f1")


class ParticipantScores(Metric):
    """Accuracy, sensitivity, specificity, precision, F1, AUC and loss over weighted recordings.

    An undefined metric is NaN, where torchmetrics' own give 0. Update it with all processes' recordings.
    """

    full_state_update = False
    log_odds: list[Tensor]
    is_case: list[Tensor]
    weights: list[Tensor]

    def __init__(self) -> None:
        super().__init__(sync_on_compute=False)
        for name in ("log_odds", "is_case", "weights"):
            self.add_state(name, default=[], dist_reduce_fx="cat")

    def update(self, log_odds: Tensor, is_case: Tensor, weights: Tensor | None = None) -> None:
        self.log_odds.append(log_odds.double())
        self.is_case.append(is_case.bool())
        self.weights.append(torch.ones(len(log_odds)).double() if weights is None else weights.double())

    def compute(self) -> dict[str, Tensor]:
        log_odds, cases, weights = map(dim_zero_cat, (self.log_odds, self.is_case, self.weights))
        said, controls = log_odds > 0, ~cases
        outcomes = torch.stack([said & cases, said & controls, ~said & controls, ~said & cases], dim=1)
        scores = rates((weights @ outcomes.double()).numpy())
        wins = ((log_odds[cases, None] - log_odds[controls]).sign() + 1) / 2
        losses = torch.nn.functional.softplus(torch.where(cases, -log_odds, log_odds))
        return {name: torch.as_tensor(scores[name]) for name in _RATES} | {
            "auc": weights[cases]
            @ wins
            @ weights[controls]
            / (weights[cases].sum() * weights[controls].sum()),
            "loss": weights @ losses / weights.sum(),
        }


class ParticipantMetrics(Callback):
    """Logs `ParticipantScores` under `val/` and `test/`. Validation during training also calibrates the vote.

    Windows are gathered by number, so any count of processes gives the same metrics.
    `outputs` keeps what the module returned for each window in the last pass.
    """

    def __init__(self) -> None:
        self.outputs: dict[str, np.ndarray] = {}
        self._batches: dict[int, dict[str, np.ndarray]] = {}

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, batch: EvaluationBatch, *_: Any, **__: Any
    ) -> None:
        self._batches[batch.first] = {key: value.cpu().numpy() for key, value in outputs.items()}

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._log(pl_module, "val")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._log(pl_module, "test")

    def _log(self, module: Any, stage: str) -> None:
        batches, self._batches = list(gather_keyed(self._batches).values()), {}
        self.outputs = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
        windows, labels, log_odds = module.data.windows(stage), module.data.labels, self.outputs["log_odds"]
        # A limit on the batches leaves out the last people.
        seen = [(person, log_odds[own]) for person, own in windows.by_person() if own.start < len(log_odds)]
        voted = {person: vote(own, module.hparams["vote"]) for person, own in seen}
        weights = windows.shares[: len(voted)]
        if module.trainer.state.fn == TrainerFn.FITTING and not module.trainer.sanity_checking:
            module.slope.fill_(fit_slope(voted, labels, weights))
        scores = ParticipantScores()
        scores.update(
            *map(
                torch.from_numpy,
                (np.array([*voted.values()]), np.array([labels[one] for one in voted]), weights),
            )
        )
        log_gathered(module, {f"{stage}/{name}": float(value) for name, value in scores.compute().items()})
