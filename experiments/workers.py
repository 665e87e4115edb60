"""The pool of worker processes that runs splits and sweep trials. Importing it does not import torch.

joblib's pools do not fit: a killed worker fails all of loky's jobs, and each loky worker imports Lightning.
"""

import multiprocessing
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from joblib import cpu_count

from experiments.stopping import sigint_blocked

if TYPE_CHECKING:
    from lightning import Trainer

THREADS = ("OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT")  # torch's and joblib's
Slot = dict[str, Any]  # one worker's environment variables, which give it GPUs and threads. None unsets one.
Setup = Callable[[], Callable[[Any], Any]]  # called once in each worker, to get the function for its jobs


class Done(NamedTuple):
    job: Any
    result: Any
    status: int | None  # the exit status, if the worker exited and gave no result
    seconds: float


def run_in_workers(
    setup: Setup, jobs: Iterable[Any], slots: Sequence[Slot], method: Literal["fork", "spawn", "forkserver"]
) -> Generator[Done, None, None]:
    """Run jobs with a worker for each slot, and yield each job as it ends. A job's exception is raised here.

    A job is taken only when a worker is free, so it may depend on earlier results. A worker that exits is
    replaced. Closing the generator kills all workers.
    """
    context, waiting = _context(method), iter(jobs)
    workers: dict[int, tuple[Any, Connection]] = {}  # by slot
    running: dict[int, tuple[Any, float]] = {}
    try:
        while True:
            for index, slot in enumerate(slots):
                if index in running or (job := next(waiting, None)) is None:
                    continue
                if index not in workers:
                    workers[index] = _start(context, setup, slot)
                with suppress(ConnectionError):  # the worker's exit is reported below
                    workers[index][1].send(job)
                running[index] = job, time.monotonic()
            if not running:
                break
            ends = {
                end: index for index in running for end in (workers[index][1], workers[index][0].sentinel)
            }
            index = ends[wait(list(ends))[0]]
            (process, connection), (job, began) = workers[index], running.pop(index)
            result, status = _receive(process, connection)
            if status is not None:
                del workers[index]
            if isinstance(result, Exception):
                raise result
            yield Done(job, result, status, time.monotonic() - began)
        for process, connection in workers.values():
            with suppress(ConnectionError):
                connection.send(None)
            process.join()
    finally:
        for process, _ in workers.values():
            process.kill()
            process.join()


def slots_for(trainer: "Trainer", devices: object, jobs: int | None, most_on_cpu: int) -> list[Slot]:
    """Share this machine among fits like `trainer`'s. `devices` is the --trainer.devices option."""
    import torch

    kind, gpus = trainer.strategy.root_device.type, []
    if kind == "cuda" and not (isinstance(devices, list) or "," in str(devices)):
        count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",")[:count] if visible else list(map(str, range(count)))
    elif kind != "cpu":  # every fit uses the GPUs that the user named
        jobs = jobs or 1
    return share(gpus, trainer.num_devices, cpu_count(), jobs, most_on_cpu)


def share(
    gpus: Sequence[str], devices: int, cores: int, jobs: int | None, most_on_cpu: int = 8
) -> list[Slot]:
    """Divide the GPUs and cores into slots, for fits that each need this many `devices`."""
    groups = [gpus[first : first + devices] for first in range(0, len(gpus) - devices + 1, devices)]
    count = jobs or max(len(groups) if gpus else min(cores // devices, most_on_cpu), 1)
    threads = dict.fromkeys(THREADS, str(max(cores // (count * devices), 1)))
    return [
        threads | ({"CUDA_VISIBLE_DEVICES": ",".join(groups[index % len(groups)])} if groups else {})
        for index in range(count)
    ]


def _context(method: str) -> Any:
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver, resource_tracker

    if method != "fork":
        resource_tracker.ensure_running()  # first, since it unblocks signals
    if method == "forkserver":
        forkserver.set_forkserver_preload(["experiments.trial_worker"])
        # The user's folder may have an experiments/ of its own.
        with _environment({"PYTHONSAFEPATH": "1"}), sigint_blocked():
            forkserver.ensure_running()
    return multiprocessing.get_context(method)


def _start(context: Any, setup: Setup, slot: Slot) -> tuple[Any, Connection]:
    """Start a worker. A spawned one inherits its slot, since an import may be enough to initialize CUDA."""
    ours, theirs = context.Pipe()
    with theirs, _environment(slot), sigint_blocked():
        process = context.Process(target=_serve, args=(setup, os.environ.copy(), theirs))
        process.start()
    return process, ours


def _receive(process: Any, connection: Connection) -> tuple[Any, int | None]:
    """A worker's result, or else its exit status."""
    with suppress(EOFError, ConnectionError):
        if connection.poll():
            return connection.recv(), None
    process.join()
    return None, process.exitcode


def _serve(setup: Setup, environment: Slot, connection: Connection) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _set_environment(dict.fromkeys(os.environ) | environment)  # the fork server's may be out of date
    import torch
    from threadpoolctl import threadpool_limits

    work, threads = None, int(environment.get(THREADS[0], 1))
    with suppress(EOFError):
        while (job := connection.recv()) is not None:
            try:
                if work is None:
                    work = setup()  # first, as it may load libraries that have threads
                    torch.set_num_threads(threads)
                    threadpool_limits(threads)
                result = work(job)
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                result = error
            connection.send(result)


def _exit_with_parent() -> None:
    """A killed command must leave no worker that goes on writing to its folder."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _environment(changes: Slot) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    _set_environment(changes)
    try:
        yield
    finally:
        _set_environment(before)


def _set_environment(changes: Slot) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
