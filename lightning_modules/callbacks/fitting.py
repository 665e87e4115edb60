"""What every fit needs: a history, the choice of weights, a point to resume from, and a progress bar."""

import math
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins.io import TorchCheckpointIO
from tqdm import tqdm

from dyadscope.errors import InputError
from dyadscope.runs import Run
from dyadscope.storage import replacing


class FitRecord(Checkpoint):
    """Keeps each epoch's figures and the weights that validated best, and saves a point to resume from.

    Both live inside that one checkpoint, so they cannot disagree with it after a kill.
    Without a `monitor`, or while it is undefined, the last weights stand.
    """

    def __init__(self, run: Run, name: str, every_s: float, monitor: str | None, maximize: bool) -> None:
        self.run, self.name, self.every_s = run, name, every_s
        self.resume_path = run.fit_folder(name) / "resume.ckpt"
        self.monitor, self.sign = monitor, 1 if maximize else -1
        self.history: list[dict[str, float]] = []
        self.best_score = -math.inf
        self.best_weights: dict[str, torch.Tensor] | None = None
        self._validated: dict[str, float] = {}
        self._saved_at = time.monotonic()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        self._validated = _logged(trainer, "val/")
        score = self.sign * self._validated.get(self.monitor or "", math.nan)
        if score >= self.best_score:
            self.best_score = score
            self.best_weights = {key: value.cpu().clone() for key, value in pl_module.state_dict().items()}

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        row = {"epoch": trainer.current_epoch + 1, **_logged(trainer, "train/"), **self._validated}
        if not math.isfinite(row["train/loss"]):
            raise InputError(
                f"The training loss became {row['train/loss']} in epoch {row['epoch']}. "
                "Lower --model.lr, or train with --trainer.precision=32-true."
            )
        self.history.append(row)
        self._validated = {}
        if trainer.strategy.broadcast(time.monotonic() - self._saved_at >= self.every_s):
            trainer.save_checkpoint(self.resume_path, weights_only=False)
            if trainer.is_global_zero:
                self.run.write_history(self.name, self.history)
            self._saved_at = time.monotonic()

    def state_dict(self) -> dict[str, Any]:
        return {"history": self.history, "best_score": self.best_score, "best_weights": self.best_weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.history, self.best_score = state_dict["history"], state_dict["best_score"]
        self.best_weights = state_dict["best_weights"]


class EpochSeed(Callback):
    """Seeds dropout afresh in each epoch, so that a resumed fit repeats an unbroken one."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, index: int
    ) -> None:
        if index == 0:
            entropy = [self.seed, trainer.current_epoch, trainer.global_rank]
            torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))


class PlainSignals(Callback):
    """Lets a scheduler's signal end the process at once, with a failing status.

    Lightning would exit with status 0, and under SLURM save one checkpoint that every later fit then loads.
    """

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGUSR1):
                signal.signal(number, signal.SIG_DFL)
            if trainer.received_sigterm:
                signal.raise_signal(signal.SIGTERM)

    on_validation_start = on_test_start = on_train_start


class EpochBar(Callback):
    """One bar for a fit, on standard error."""

    def __init__(self, name: str) -> None:
        self.name = name

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar = tqdm(
            desc=self.name,
            total=trainer.max_epochs,
            initial=trainer.current_epoch,
            unit="epoch",
            file=sys.stderr,
            mininterval=0.2 if sys.stderr.isatty() else 30,
            disable=not trainer.is_global_zero,
        )

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.set_postfix(loss=float(trainer.callback_metrics["train/loss"]), refresh=False)
        self.bar.update()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.bar.close()


class WholeCheckpoints(TorchCheckpointIO):
    """Writes a checkpoint whole or not at all."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)


def _logged(trainer: Trainer, prefix: str) -> dict[str, float]:
    return {key: float(value) for key, value in trainer.callback_metrics.items() if key.startswith(prefix)}
