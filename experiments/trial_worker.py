"""What runs in a sweep trial's process. The fork server imports this once, with all that training needs."""

import gc
import importlib
import os
import sys
import threading
import traceback
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from tqdm import tqdm

from experiments import cli
from experiments.config import Config
from experiments.launch import checked_trainer, quiet_lightning
from experiments.task import task_named, tasks
from experiments.workers import Slot, slots_for

_MOST_ON_CPU = 8  # trials at once, by default; each holds its own copy of the study and the model

# Otherwise imported at first use, by every trial.
_LATE = ("torch._dynamo", "omegaconf", "matplotlib.backends.backend_svg", "sklearn.linear_model")
for _task in tasks().values():
    _task.options()
for _module in _LATE:
    importlib.import_module(_module)
gc.freeze()  # a trial's collector would walk, and so copy, every page of the server


def plan_slots(job: tuple[Sequence[str], int | None]) -> list[Slot]:
    """Check a trial's command line, and share the machine among trials like it."""
    (command, *arguments), jobs = job
    with quiet_lightning():
        config = Config(task_named(command.removeprefix("train-")), arguments)
        return slots_for(checked_trainer(config), config.config.trainer.devices, jobs, _MOST_ON_CPU)


def train(job: tuple[Sequence[str], Path]) -> None:
    """Run a training command with its output in a log file, and exit, so that each trial starts afresh."""
    arguments, log = job
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    tqdm.set_lock(threading.RLock())  # its own lock is a named semaphore, which a killed trial would leak
    # Lightning starts a trial's other processes from these two.
    sys.argv, sys.modules["__main__"].__spec__ = ["dyadscope", *arguments], find_spec(cli.__name__)
    try:
        sys.exit(cli.main(arguments))
    except Exception:  # fails this trial alone
        traceback.print_exc()
        sys.exit(1)
