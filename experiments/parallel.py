"""Independent fits side by side, on the cores or GPUs at hand."""

import multiprocessing
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from functools import partial
from typing import Any, TypeVar

import torch
from joblib import cpu_count
from lightning.pytorch.cli import LightningArgumentParser
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from datamodules.sharing import rank_and_world
from dyadscope.errors import require
from dyadscope.runs import Run
from experiments.config import Config, Task
from experiments.stopping import deaf_children, end_with_parent
from experiments.tracking import send_stored_curves
from experiments.training import Training, quiet_lightning

Job = TypeVar("Job")

_work: Callable[[Any], None]  # in a worker


def add_jobs_option(parser: LightningArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        type=int | None,
        help="Splits to fit side by side. By default one for each core, or each GPU.",
    )


def side_by_side(training: Training, work: Callable[[Training, Job], None], jobs: Sequence[Job]) -> None:
    """Call `work` for each job. It must be picklable, and leave its results in the run's folder.

    With several devices to a fit, every process does each job in turn, together.
    """
    options = training.config.config
    require(options.jobs is None or options.jobs >= 1, "--jobs starts from 1.")
    trainer = training.trainer()
    kind = trainer.strategy.root_device.type
    gpus = []
    if kind == "cuda":  # a GPU that the user named is the only one used
        named = options.trainer.devices not in (1, "1")
        gpus = trainer.device_ids if named else list(range(torch.cuda.device_count()))
    workers = min(options.jobs or (cpu_count() if kind == "cpu" else len(gpus) or 1), len(jobs))
    hidden = options.trainer.enable_progress_bar is False or not training.is_first
    progress = partial(
        tqdm, total=len(jobs), unit="split", disable=hidden, mininterval=0.2 if sys.stderr.isatty() else 30
    )
    if workers == 1 or rank_and_world()[1] > 1:
        for job in jobs:
            work(training, job)
        return

    # A forked worker starts at once, but cannot use a GPU, nor threads that its parent has used.
    threads = max(1, cpu_count() // workers)
    fork = sys.platform == "linux" and kind == "cpu" and threads == 1
    context: Any = multiprocessing.get_context("fork" if fork else "spawn")
    settled = f"--seed_everything={training.config.seed}", f"--data.study={training.config.study}"
    config = training.config if fork else (training.config.task, [*training.config.arguments, *settled])
    start = config, training.run, training.precision, work, threads, gpus, context.Value("i", 0)
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _start_worker, start) as pool:
        try:
            with deaf_children():
                futures = [pool.submit(_do, job) for job in jobs]
            for future in progress(as_completed(futures)):
                future.result()
                send_stored_curves(training.run)
        except BaseException as error:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            if isinstance(error, BrokenExecutor):
                raise ChildProcessError(
                    "A worker was killed, perhaps for want of memory. Repeat the command with fewer --jobs."
                ) from None
            raise


def _start_worker(
    config: Config | tuple[Task, list[str]],
    run: Run,
    precision: str,
    work: Callable[[Training, Any], None],
    threads: int,
    gpus: list[int],
    started: Any,
) -> None:
    global _work
    end_with_parent()
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    if isinstance(config, tuple):
        config = Config(*config)
    config.config.trainer.enable_progress_bar = False
    with started.get_lock():
        if gpus:
            config.config.trainer.devices = [gpus[started.value % len(gpus)]]
        started.value += 1
    _work = partial(work, Training(config, run, True, precision))


def _do(job: Any) -> None:
    with quiet_lightning():
        _work(job)
