"""What every fit needs: a history, the choice of weights, a checkpoint to resume from, and a progress bar."""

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
from torch.optim.lr_scheduler import ReduceLROnPlateau
from tqdm import tqdm

from dyadscope.errors import InputError, require
from dyadscope.io.tensors import read_tensors, write_tensors
from dyadscope.runs import Run
from lightning_modules.networks.weights import has_finite_weights

REFIT = "Delete it, and repeat the command to fit that model again."


class FitRecord(Checkpoint):
    """Keeps each epoch's metrics and the weights that validated best, and saves a checkpoint to resume from.

    Both live inside that one checkpoint, so they cannot disagree with it after a kill.
    Without a `monitor`, or while it is undefined, the last weights stand.
    """

    def __init__(self, run: Run, name: str, every_s: float, monitor: str | None, maximize: bool) -> None:
        self.run, self.name, self.every_s = run, name, every_s
        self.monitor, self.sign = monitor, 1 if maximize else -1
        self.history: list[dict[str, float]] = []
        self.best_score = -math.inf
        self.best_weights: dict[str, torch.Tensor] | None = None
        self.started = False
        self._validated: dict[str, float] = {}
        self._saved_at = time.monotonic()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.history:
            self._require_own_history()
            self._take_up(trainer)
        self.started = True

    def _require_own_history(self) -> None:
        """The file is about to be written again. A kill may have left it an epoch behind, or some ahead."""
        if self.name not in self.run.fits_begun():
            return
        try:
            rows = self.run.history(self.name)
            np.testing.assert_equal(rows[: len(self.history)], self.history[: len(rows)])
        except (InputError, AssertionError):
            raise InputError(
                f"history.csv in {self.run.fit_folder(self.name)} was edited, and would be replaced. "
                "Move it away, and repeat the command."
            ) from None

    def _take_up(self, trainer: Trainer) -> None:
        """Make up for what Lightning leaves out when it resumes."""
        for config in trainer.lr_scheduler_configs:
            if isinstance(config.scheduler, ReduceLROnPlateau):  # stepped just after the checkpoint is saved
                config.scheduler.step(self.history[-1][str(config.monitor)])
        # The next epoch is an ordinary one. Lightning would take up the batches that loader processes made
        # for the first epoch, or, with max_steps, end the saved epoch a second time.
        for loop in (trainer.fit_loop, trainer.fit_loop.epoch_loop, trainer.fit_loop.epoch_loop.val_loop):
            loop.on_iteration_done()
        for count in (trainer.fit_loop.epoch_progress.current, trainer.fit_loop.epoch_progress.total):
            vars(count).update(dict.fromkeys(vars(count), len(self.history)))

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *_: Any) -> None:
        """The last weights are always validated, so that they can be chosen."""
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        if (last_epoch and trainer.is_last_batch) or trainer.global_step == trainer.max_steps:
            trainer.check_val_every_n_epoch, trainer.should_stop = 1, True

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        _require_finite(trainer, pl_module)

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
        _require_finite(trainer, pl_module)
        self.history.append(row)
        self._validated = {}
        # A fit that is about to stop would, if resumed from here, train on.
        due = time.monotonic() - self._saved_at >= self.every_s and not trainer.should_stop
        if trainer.strategy.broadcast(due):
            trainer.save_checkpoint(self.run.resume_point(self.name), weights_only=False)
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
    """Writes a checkpoint whole or not at all, and reads only tensors from one."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_tensors(Path(path), checkpoint)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        return read_tensors(Path(path), REFIT)


def _require_finite(trainer: Trainer, module: LightningModule) -> None:
    loss = float(trainer.callback_metrics.get("train/loss", 0))
    require(
        math.isfinite(loss) and has_finite_weights(module),
        f"The weights or the training loss became NaN or infinite in epoch {trainer.current_epoch + 1}. "
        "Lower --model.lr, or train with --trainer.precision=32-true.",
    )


def _logged(trainer: Trainer, prefix: str) -> dict[str, float]:
    return {key: float(value) for key, value in trainer.callback_metrics.items() if key.startswith(prefix)}
