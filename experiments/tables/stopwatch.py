"""Timing the first steps of a fit, to foresee the whole."""

import math
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from dyadscope.storage import write_json

_WARM_UP, _TIMED = 1, 2  # training steps


class Stopwatch(Callback):
    """Writes the seconds that one fit and its scoring would take to timing.json, and ends the process.

    Scoring is timed in Lightning's sanity check.
    """

    def __init__(self) -> None:
        self.began = self.scoring_s = 0.0
        self.steps: list[float] = []

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        self.began = time.perf_counter()

    on_validation_batch_start = on_train_batch_start

    def on_validation_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        self.scoring_s = self._lap(pl_module)

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        self.steps.append(self._lap(pl_module))
        if len(self.steps) < min(_WARM_UP + _TIMED, trainer.estimated_stepping_batches):
            return
        data: Any = trainer.datamodule  # type: ignore[attr-defined]
        checks = math.ceil((trainer.max_epochs or 1) / (trainer.check_val_every_n_epoch or 1)) + 1
        batches = checks * len(data.val_dataloader()) + len(data.test_dataloader())
        steps = trainer.estimated_stepping_batches * trainer.accumulate_grad_batches
        seconds = steps * min(self.steps) + batches * self.scoring_s
        write_json(Path(trainer.default_root_dir) / "timing.json", seconds)
        raise SystemExit(0)

    def _lap(self, module: LightningModule) -> float:
        if module.device.type != "cpu":
            torch.accelerator.synchronize(module.device)
        return time.perf_counter() - self.began
