"""One named fit of a run, with the user's callbacks and loggers."""

import copy
import logging
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from lightning import Callback, LightningDataModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import (
    DeviceStatsMonitor,
    EarlyStopping,
    LearningRateMonitor,
    ModelCheckpoint,
)
from lightning.pytorch.loggers import CSVLogger, Logger

from dyadscope.errors import require
from dyadscope.io.tensors import read_tensors, write_tensors
from dyadscope.runs import Run
from experiments.config import Config
from experiments.config_files import as_list
from experiments.tracking import fit_loggers
from lightning_modules.base import SizedModule
from lightning_modules.callbacks.fitting import (
    REFIT,
    EpochBar,
    EpochSeed,
    FitRecord,
    PlainSignals,
    WholeCheckpoints,
)

log = logging.getLogger("dyadscope")
Module = TypeVar("Module", bound=SizedModule[Any, Any])


@dataclass(frozen=True)
class Training:
    """A run in progress. Every process makes the same calls, in the same order."""

    config: Config
    run: Run
    is_first: bool  # the one process that writes files
    precision: str = "32-true"  # where --trainer.precision is not given

    def seed_of(self, name: str) -> int:
        """The seed of one fit, which does not depend on the fits before it."""
        return zlib.crc32(name.encode(), self.config.seed)

    def trainer(
        self, callbacks: Sequence[Callback] = (), fit: str | None = None, **overrides: Any
    ) -> Trainer:
        """A Trainer for the fit of that name, or else one that only evaluates, and logs and saves nothing."""
        options = self.config.trainer_options(fit) | overrides
        users = self._callbacks(options, fit) if fit else []
        options["logger"] = (fit and self._loggers(options["logger"], users, fit)) or False
        options["enable_checkpointing"] = any(isinstance(one, ModelCheckpoint) for one in users)
        options["callbacks"] = [PlainSignals(), *callbacks, *users]
        options["plugins"] = [WholeCheckpoints(), *as_list(options["plugins"])]
        options["default_root_dir"] = self.run.folder
        options["enable_progress_bar"] = False
        options["precision"] = options["precision"] or self.precision
        return Trainer(**options)

    def fit(
        self,
        name: str,
        build: Callable[[], Module],
        data: LightningDataModule,
        callbacks: Sequence[Callback] = (),
        monitor: str | None = None,
        maximize: bool = True,
        **overrides: Any,
    ) -> Module:
        """The module with the weights that validated best: trained now, resumed, or already finished."""
        torch.manual_seed(self.seed_of(name))
        module = build()
        module.size_to(data)  # now, since DDP would reseed before Lightning's own call
        checkpoint, resume = self.run.checkpoint(name), self.run.resume_point(name)
        if checkpoint.exists():
            module.load_finished(checkpoint)
            resume.unlink(missing_ok=True)
            return module

        record = FitRecord(self.run, name, self.config.config.checkpoint_every_s, monitor, maximize)
        bar = [] if self.config.config.trainer.enable_progress_bar is False else [EpochBar(name)]
        trainer = self.trainer([EpochSeed(self.seed_of(name)), *callbacks, *bar], name, **overrides)
        trainer.loggers += fit_loggers(name)
        trainer.callbacks.append(record)  # type: ignore[attr-defined]
        if resumed := resume.exists():
            log.info(f"Resuming {name}.")
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resume if resumed else None, weights_only=True)
        except (
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            RuntimeError,
            MisconfigurationException,
        ) as error:
            logged = sorted(trainer.callback_metrics)
            for callback in trainer.early_stopping_callbacks + trainer.checkpoint_callbacks:
                wanted = getattr(callback, "monitor", None)
                require(
                    not wanted or wanted in logged or wanted not in str(error),
                    f"{type(callback).__name__} monitors {wanted}, which is not logged. "
                    f"Choose from: {', '.join(logged)}.",
                )
            require(record.started or not resumed, f"{resume} is not this fit's checkpoint. {REFIT}")
            raise
        if record.best_weights is not None:
            module.load_state_dict(module.state_dict() | record.best_weights)
        if self.is_first:
            self.run.write_history(name, record.history)
        trainer.save_checkpoint(checkpoint, weights_only=True)
        if self.is_first:
            resume.unlink(missing_ok=True)
        return module

    def update_checkpoint(self, name: str, key: str, value: Any) -> None:
        """Store what was tuned after a fit, so that its checkpoint predicts as the run does."""
        if self.is_first and not self.run.finished:
            checkpoint = read_tensors(self.run.checkpoint(name), REFIT)
            stored = checkpoint["state_dict"].get(key)
            if stored is not None and not torch.equal(
                stored, tuned := torch.tensor(value, dtype=stored.dtype)
            ):
                checkpoint["state_dict"][key] = tuned
                write_tensors(self.run.checkpoint(name), checkpoint)

    def history(self, name: str) -> list[dict[str, float]]:
        return self.run.history(name)

    def _callbacks(self, options: Mapping[str, Any], fit: str) -> list[Callback]:
        """The user's callbacks. Each fit gets its own early stopping, and its own folder of checkpoints."""
        stateful = (EarlyStopping, ModelCheckpoint)
        users = [
            copy.deepcopy(one) if isinstance(one, stateful) else one for one in as_list(options["callbacks"])
        ]
        if options["enable_checkpointing"] and not any(isinstance(one, ModelCheckpoint) for one in users):
            users.append(ModelCheckpoint())
        if options["limit_val_batches"] == 0:  # as in a refit, where they would have nothing to monitor
            users = [one for one in users if not str(getattr(one, "monitor", "")).startswith("val/")]
        for one in users:
            if isinstance(one, ModelCheckpoint):
                one.dirpath = str(
                    Path(one.dirpath) / fit if one.dirpath else self.run.fit_folder(fit) / "checkpoints"
                )
        return users

    def _loggers(self, given: Any, callbacks: Sequence[Callback], fit: str) -> list[Logger]:
        """The user's loggers, each of which names the fit: in its folder, or else before each metric."""
        needed = any(isinstance(one, LearningRateMonitor | DeviceStatsMonitor) for one in callbacks)
        if given is True or (needed and not given):
            return [CSVLogger(self.run.folder / "logs", fit)]
        loggers = as_list(given or None)
        return [one if Path(one.name or "").name == fit else _PrefixedLogger(one, fit) for one in loggers]


class _PrefixedLogger(Logger):
    """Passes one fit's metrics to a logger that all fits share."""

    def __init__(self, logger: Logger, fit: str) -> None:
        self.logger, self.fit = logger, fit

    name = property(lambda self: self.logger.name)
    version = property(lambda self: self.logger.version)
    experiment = property(lambda self: self.logger.experiment)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        self.logger.log_hyperparams(params, *args, **kwargs)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.logger.log_metrics({f"{self.fit}/{name}": value for name, value in metrics.items()}, step)

    def save(self) -> None:
        self.logger.save()

    def finalize(self, status: str) -> None:
        self.logger.finalize(status)
