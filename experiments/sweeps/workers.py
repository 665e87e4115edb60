"""Training commands side by side, each forked from a process that has paid the start-up."""

import multiprocessing
import os
import pkgutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

from joblib import cpu_count

from dyadscope.errors import InputError
from experiments.stopping import deaf_children, end_with_parent
from experiments.trial import AGENT, SWEEP

_THREADS = ("OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT")  # torch's, and joblib's. The user's own values stand.
_MOST_ON_CPU = 8  # by default; each holds its own copy of the study and the model


class Job(NamedTuple):
    arguments: Sequence[str]
    log: Path


class Ended(NamedTuple):
    job: Job
    error: str
    seconds: float


@dataclass(frozen=True)
class Workers:
    context: Any
    environment: dict[str, str]
    seats: list[dict[str, str]]  # the share of GPUs and cores of each command that runs at once

    @classmethod
    def at_hand(cls, folder: Path, arguments: Sequence[str], jobs: int | None) -> "Workers":
        """Check a typical command's options, and share the hardware out by what it needs."""
        environment = {name: value for name, value in os.environ.items() if name not in AGENT}
        environment |= {
            SWEEP: str(folder),
            "PYTHONSAFEPATH": "1",  # the user's folder may have an experiments/ of its own
            "SLURM_JOB_NAME": "interactive",  # so that Lightning does not take a trial for the whole job
        }
        context = _context()
        receiver, sender = context.Pipe(duplex=False)
        probe = context.Process(target=_call, args=("survey", environment, arguments, sender))
        probe.start()
        sender.close()
        try:
            found = receiver.recv()
        except EOFError:
            found = InputError("The first trial's options could not be read, for the reason given above.")
        probe.join()
        if isinstance(found, InputError):
            raise found
        gpus, devices = found
        return cls(context, environment, seats(gpus, devices, cpu_count(), jobs))

    def run(self, jobs: Iterable[Job]) -> Iterator[Ended]:
        """Yield each job as it ends. The next is taken only then, so it may depend on those that ended."""
        free, waiting = list(self.seats), iter(jobs)
        running: dict[int, tuple[Any, Job, dict[str, str], float, int]] = {}
        try:
            while True:
                while free and (job := next(waiting, None)):
                    seat = free.pop(0)
                    job.log.parent.mkdir(parents=True, exist_ok=True)
                    logged = job.log.stat().st_size if job.log.exists() else 0
                    own = {name: self.environment[name] for name in _THREADS if name in self.environment}
                    call = ("train", self.environment | seat | own, job.arguments, job.log)
                    process = self.context.Process(target=_call, args=call)
                    process.start()
                    running[process.sentinel] = process, job, seat, time.monotonic(), logged
                if not running:
                    return
                for sentinel in wait(list(running)):
                    process, job, seat, began, logged = running.pop(sentinel)  # type: ignore[arg-type]
                    process.join()
                    free.append(seat)
                    yield Ended(job, _error(process.exitcode, job.log, logged), time.monotonic() - began)
        finally:
            for process, *_ in running.values():
                process.kill()
                process.join()


def seats(gpus: Sequence[str], devices: int, cores: int, jobs: int | None) -> list[dict[str, str]]:
    """The environment of each trial that runs at once, for trials that each need this many `devices`."""
    groups = [gpus[first : first + devices] for first in range(0, len(gpus) - devices + 1, devices)]
    count = jobs or (max(len(groups), 1) if gpus else min(max(cores // devices, 1), _MOST_ON_CPU))
    share = max(cores // (count * devices), 1)
    threads = dict.fromkeys(_THREADS, str(share))
    return [
        threads | ({"CUDA_VISIBLE_DEVICES": ",".join(groups[seat % len(groups)])} if groups else {})
        for seat in range(count)
    ]


def _context() -> Any:
    if sys.platform == "win32":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver, resource_tracker

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["experiments.sweeps.preloaded"])
    before = os.environ.copy()
    os.environ["PYTHONSAFEPATH"] = "1"
    resource_tracker.ensure_running()  # first, since it unblocks signals
    with deaf_children():
        forkserver.ensure_running()
    _set_environment(before)
    return context


def _call(name: str, environment: dict[str, str], *arguments: Any) -> None:
    """By name, so that the sweep's own process never imports torch."""
    end_with_parent()
    _set_environment(environment)
    pkgutil.resolve_name(f"experiments.sweeps.preloaded:{name}")(*arguments)


def _set_environment(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)


def _error(status: int, log: Path, earlier_bytes: int) -> str:
    """What is wrong with one trial. A failing disk is no fault of its settings, and stops the sweep."""
    if status <= 0:
        return f"It was killed by signal {-status}, perhaps for want of memory." if status else ""
    text = log.read_bytes()[earlier_bytes:].decode(errors="replace").strip()
    _, ours, message = text.rpartition("dyadscope: ")
    if status != 2 and "Traceback" not in text:  # the log may have had no room for the message
        whole = ours and message.endswith(".")
        raise OSError(message if whole else f"{log} was cut short. Make room, and repeat the command.")
    return " ".join((message if ours else text.rpartition("\n")[2]).split()) or f"Exit status {status}."
