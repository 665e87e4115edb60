"""Starting a run's processes once, for all of its Trainers."""

import atexit
import gc
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lightning import Fabric, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.loggers import WandbLogger

from dyadscope.errors import InputError, require
from experiments.config import Config
from experiments.stopping import end_with_launcher, launching

log = logging.getLogger("dyadscope")


def launch(config: Config) -> Fabric:
    """Start all processes, before the first Trainer. Each runs the command again from the top."""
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


def checked_trainer(config: Config) -> Trainer:
    """Build a Trainer, so that bad options are refused while there is only one process."""
    options = config.config.trainer
    require(
        not any(word in str(options.strategy) for word in ("spawn", "fork", "notebook")),
        f"--trainer.strategy={options.strategy} cannot run several fits in turn. Use ddp, the default.",
    )
    require(
        not options.overfit_batches,
        "--trainer.overfit_batches cannot work with our batches. Use --trainer.limit_train_batches.",
    )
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


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide advice that does not apply here, which Lightning would repeat for every fit."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    with warnings.catch_warnings():
        for text in (
            "does not have many workers",
            "LeafSpec",
            "smaller than the logging",
            "exists and is not empty",
        ):
            warnings.filterwarnings("ignore", f"(?s).*{text}")
        yield


def _leave_group() -> None:
    """Join the group's threads. One that frees a tensor while Python shuts down aborts the process."""
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
        gc.collect()  # the threads end with the last reference, and finished Trainers hold some
