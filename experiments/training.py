"""A training run on one process or many: its folder, its fits and its results."""

import atexit
import gc
import hashlib
import json
import logging
import sys
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import torch
from lightning import Callback, Fabric, LightningDataModule, LightningModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from dyadscope.errors import InputError, require
from dyadscope.hardware import has_bf16
from dyadscope.outputs import Outputs
from dyadscope.reports.blocks import Section, Table
from dyadscope.reports.page import render_page
from dyadscope.runs import CONFIG, Run
from dyadscope.storage import to_json
from dyadscope.text import read_text
from experiments.config import Config
from experiments.config_files import as_list
from experiments.stopping import callers_signals, end_with_launcher, launching
from experiments.tracking import fit_loggers, tracked
from experiments.trial import agent_folder, under_agent
from lightning_modules.callbacks.fitting import (
    REFIT,
    EpochBar,
    EpochSeed,
    FitRecord,
    PlainSignals,
    WholeCheckpoints,
)
from lightning_modules.networks.weights import load_weights

log = logging.getLogger("dyadscope")
Module = TypeVar("Module", bound=LightningModule)

_METRICS, _REPORT, _SUMMARY = _RESULTS = "metrics.json", "report.html", "summary.txt"


@dataclass(frozen=True)
class Results:
    """What a run leaves behind."""

    title: str
    warnings: Sequence[str]
    tables: Sequence[Table]  # printed
    sections: Sequence[Section]  # report.html
    metrics: dict[str, Any]  # metrics.json
    predictor: dict[str, Any]  # what `predict` needs beside the checkpoints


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

    def trainer(self, callbacks: Sequence[Callback] = (), **overrides: Any) -> Trainer:
        options = self.config.trainer_options() | overrides
        users = as_list(options["callbacks"])
        if options["limit_val_batches"] == 0:  # as in a refit, where early stopping has nothing to watch
            users = [one for one in users if not str(getattr(one, "monitor", "")).startswith("val/")]
        options["callbacks"] = [PlainSignals(), *callbacks, *users]
        options["plugins"] = [WholeCheckpoints(), *as_list(options["plugins"])]
        options["default_root_dir"] = self.run.folder
        options["enable_progress_bar"] = False
        options["precision"] = options["precision"] or self.precision
        options["enable_checkpointing"] = bool(options["enable_checkpointing"])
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
        """The module with the weights that validated best: trained now, resumed, or already finished.

        The module keeps its weights in `network`, and logs `train/loss` for each epoch.
        """
        torch.manual_seed(self.seed_of(name))
        module = build()
        checkpoint, resume = self.run.checkpoint(name), self.run.resume_point(name)
        if checkpoint.exists():
            load_weights(module.get_submodule("network"), checkpoint)
            resume.unlink(missing_ok=True)
            return module

        record = FitRecord(self.run, name, self.config.config.checkpoint_every_s, monitor, maximize)
        bar = [] if self.config.config.trainer.enable_progress_bar is False else [EpochBar(name)]
        trainer = self.trainer([EpochSeed(self.seed_of(name)), *callbacks, *bar], **overrides)
        trainer.loggers += fit_loggers(name)
        trainer.callbacks.append(record)  # type: ignore[attr-defined]
        if resumed := resume.exists():
            log.info(f"Resuming {name}.")
        try:
            trainer.fit(module, datamodule=data, ckpt_path=resume if resumed else None, weights_only=True)
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError, MisconfigurationException):
            require(record.started or not resumed, f"{resume} is not this fit's checkpoint. {REFIT}")
            raise
        if record.best_weights is not None:
            module.load_state_dict(record.best_weights)
        if self.is_first:
            self.run.write_history(name, record.history)
        trainer.save_checkpoint(checkpoint, weights_only=True)
        if self.is_first:
            resume.unlink(missing_ok=True)
        return module

    def history(self, name: str) -> list[dict[str, float]]:
        return self.run.history(name)


def conduct(config: Config, fingerprint: str, work: Callable[[Training], Results | None]) -> Run:
    """Start the processes, claim the folder, do the `work` that is left, and store and print its results.

    `fingerprint` stands for the study's content. Only the first process needs to return results.
    """
    identity = config.identity() | {"the study's content": fingerprint}
    with quiet_lightning(), callers_signals(), ExitStack() as stack:
        fabric = _launch(config)
        run = Run(_folder(config, identity))
        state: bool | InputError | OSError = False
        if fabric.is_global_zero:
            try:
                stack.enter_context(run.claim(config.task.name, identity))
                if config.config.wandb or (config.config.wandb is None and under_agent()):
                    stack.enter_context(tracked(config, run))
                if not (state := run.finished):
                    outputs_of(run).require_replaceable(run.folder / name for name in _RESULTS)
            except (InputError, OSError) as error:
                state = error
        state = fabric.broadcast(state)
        if isinstance(state, Exception):
            raise state if fabric.is_global_zero else SystemExit(0)
        require(
            fabric.all_reduce(torch.tensor(int(run.begun), device=fabric.device), reduce_op="sum")
            == fabric.world_size,
            f"Not every machine sees {run.folder}. Give a --run_dir on a file system that they share.",
        )

        if state:
            log.info("This run is already finished.")
        else:
            if fabric.is_global_zero:
                _keep_settings(run, config)
                log.info(f"Training on {fabric.world_size} × {fabric.device.type}, into {run.folder}.")
            mixed = config.task.mixed_precision and has_bf16(fabric.device)
            results = work(Training(config, run, fabric.is_global_zero, "bf16-mixed" if mixed else "32-true"))
            if results and fabric.is_global_zero:
                _store(run, results)
        fabric.barrier()
        if fabric.is_global_zero:
            sys.stdout.write(read_text(run.folder / _SUMMARY))
            print(f"Report: {run.folder / _REPORT}")
    return run


@rank_zero_only
def tell(notices: Iterable[str]) -> None:
    """Before the splits are drawn, since a notice may be the reason why they cannot be."""
    for notice in notices:
        log.warning(f"notice: {notice}")


def checked_trainer(config: Config) -> Trainer:
    """Refuses bad options while there is only one process."""
    strategy = config.config.trainer.strategy
    require(
        not any(word in str(strategy) for word in ("spawn", "fork", "notebook")),
        f"--trainer.strategy={strategy} cannot run several fits in turn. Use ddp, the default.",
    )
    require(
        not config.config.trainer.overfit_batches,
        "--trainer.overfit_batches cannot work with our batches. Use --trainer.limit_train_batches.",
    )
    options = config.config.trainer
    require(
        0 not in (options.max_epochs, options.max_steps, options.limit_train_batches),
        "Nothing would be trained. Give --trainer.max_epochs, max_steps and limit_train_batches above 0.",
    )
    require(
        options.max_epochs not in (None, -1) or options.max_steps > 0,
        "The learning rate follows the length of training. Give --trainer.max_epochs or max_steps.",
    )
    try:
        trainer = Trainer(**config.trainer_options())
        if cluster := getattr(trainer.strategy, "cluster_environment", None):
            cluster.validate_settings(trainer.num_devices, trainer.num_nodes)
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"The --trainer options cannot be used: {error}") from None
    require(
        not any(isinstance(logger, WandbLogger) for logger in trainer.loggers),
        "Lightning's WandbLogger would send paths and console output. Use --wandb in its place.",
    )
    return trainer


def _launch(config: Config) -> Fabric:
    """Start all processes once, before the first Trainer. Each runs the command again from the top."""
    end_with_launcher()  # already done, unless the command is a user's own script
    checked_trainer(config)
    options = config.config.trainer
    fabric = Fabric(accelerator=options.accelerator, devices=options.devices, num_nodes=options.num_nodes)
    with launching():
        fabric.launch()
    if fabric.world_size > 1:
        atexit.register(_leave_group)
    if not fabric.is_global_zero:
        log.setLevel(logging.ERROR)
    return fabric


def _leave_group() -> None:
    """Join the group's threads. One that frees a tensor while Python shuts down aborts the process."""
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
        gc.collect()  # the threads end with the last reference, and finished Trainers hold some


def _folder(config: Config, identity: dict[str, Any]) -> Path:
    """The same command finds the same folder, and so resumes; any other gets a folder of its own."""
    if under_agent():
        return agent_folder(config.config.run_dir)
    if config.config.run_dir:
        return Path(config.config.run_dir)
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:8]
    return Path("runs") / f"{config.study.resolve().name}-{config.config.preset or 'default'}-{digest}"


def outputs_of(run: Run) -> Outputs:
    """Writes a run's results, and never over a file that the user put in its folder or edited."""
    return Outputs(run.folder, remedy="Choose another --run_dir")


def _keep_settings(run: Run, config: Config) -> None:
    """A run may resume in another place or on other devices, so its settings are written again."""
    path = run.folder / CONFIG
    try:
        outputs_of(run).write({path: config.dump().encode()})
    except InputError:
        log.warning(f"notice: {path} may have been edited, and is left as it is. run.json has the settings.")


def _store(run: Run, results: Results) -> None:
    parts = [f"{results.title}\n", *(f"{warning}\n" for warning in results.warnings), *results.tables]
    texts = {
        _METRICS: to_json(results.metrics),
        _REPORT: render_page(results.title, results.warnings, results.sections),
        _SUMMARY: "".join(f"{part}\n" for part in parts),
    }
    outputs_of(run).write({run.folder / name: text.encode() for name, text in texts.items()})
    run.finish(results.predictor)


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide advice that does not apply here, which Lightning would repeat for every fit."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        for text in ("does not have many workers", "LeafSpec", "sync_dist=True", "smaller than the logging"):
            warnings.filterwarnings("ignore", f"(?s).*{text}")
        yield
