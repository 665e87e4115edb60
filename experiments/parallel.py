"""Fitting a run's splits in parallel, on the available cores or GPUs."""

import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from lightning.pytorch.cli import LightningArgumentParser
from tqdm import tqdm

from datamodules.distributed import rank_and_world
from dyadscope.errors import require
from dyadscope.runs import Run
from experiments.config import Config
from experiments.fitting import Training
from experiments.launch import quiet_lightning
from experiments.tracking import send_stored_curves
from experiments.workers import THREADS, run_in_workers, slots_for

Job = TypeVar("Job")


def add_jobs_option(parser: LightningArgumentParser) -> None:
    text = "Splits to fit in parallel. By default one for each core, or each GPU."
    parser.add_argument("--jobs", type=int | None, help=text)


def run_in_parallel(training: Training, work: Callable[[Training, Job], None], jobs: Sequence[Job]) -> None:
    """Call `work` for each job. It must be picklable, and leave its results in the run's folder.

    With several devices to a fit, every process does each job in turn, together.
    """
    config, options = training.config, training.config.config
    require(options.jobs is None or options.jobs >= 1, "--jobs starts from 1.")
    trainer, most = training.trainer(), len(jobs)
    slots = slots_for(trainer, options.trainer.devices, options.jobs and min(options.jobs, most), most)[:most]
    if len(slots) == 1 or rank_and_world()[1] > 1 or config.has_objects:
        for job in jobs:
            work(training, job)
        return

    # A forked worker starts at once, but cannot use a GPU, nor threads that its parent has used.
    fork = (
        sys.platform == "linux" and trainer.strategy.root_device.type == "cpu" and slots[0][THREADS[0]] == "1"
    )
    setup = partial(_start_worker, config, training.run, training.precision, work)
    hidden, interval = options.trainer.enable_progress_bar is False, 0.2 if sys.stderr.isatty() else 30
    with closing(run_in_workers(setup, jobs, slots, "fork" if fork else "spawn")) as finished:
        for done in tqdm(finished, total=most, unit="split", disable=hidden, mininterval=interval):
            if done.status is not None:
                raise ChildProcessError(
                    "A worker was killed, perhaps for want of memory. Repeat the command with fewer --jobs."
                )
            send_stored_curves(training.run)


def _start_worker(
    config: Config, run: Run, precision: str, work: Callable[..., None]
) -> Callable[[Any], None]:
    config.config.trainer.enable_progress_bar = False
    return quiet_lightning()(partial(work, Training(config, run, True, precision)))
