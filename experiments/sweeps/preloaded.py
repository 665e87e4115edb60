"""What runs in a trial's process. The fork server imports this once, and with it all that training needs."""

import gc
import importlib
import logging
import os
import sys
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dyadscope.errors import InputError
from experiments import cli
from experiments.commands import train_tal
from experiments.config import Config
from experiments.fxs import train as train_fxs
from experiments.training import checked_trainer, quiet_lightning

_TASKS = {"train-tal": train_tal.TASK, "train-fxs": train_fxs.TASK}

# Otherwise imported at first use, by every trial.
_LATE = ("torch._dynamo", "omegaconf", "matplotlib.backends.backend_svg", "sklearn.linear_model")
for _module in _LATE:
    importlib.import_module(_module)
gc.freeze()  # a trial's collector would walk, and so copy, every page of the server


def survey(arguments: Sequence[str], answer: Connection) -> None:
    """Send back the GPUs at hand and how many devices the command needs, or what is wrong with it."""
    logging.getLogger("lightning.fabric.utilities.seed").setLevel(logging.WARNING)
    try:
        with quiet_lightning():
            config = Config(_TASKS[arguments[0]], arguments[1:])
            trainer = checked_trainer(config)
    except InputError as error:
        answer.send(error)
        return
    gpus, needed = [], trainer.num_devices
    if trainer.strategy.root_device.type == "cuda":
        count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = visible.split(",")[:count] if visible else list(map(str, range(count)))
        if trainer.device_ids != list(range(needed)):  # the user has named particular ones, so none is hidden
            needed = count
    answer.send((gpus, needed))


def train(arguments: Sequence[str], log: Path) -> None:
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    tqdm.set_lock(threading.RLock())  # its own lock is a named semaphore, which a killed trial would leak
    threads = int(os.environ["OMP_NUM_THREADS"])
    torch.set_num_threads(threads)
    threadpool_limits(threads)
    # Lightning starts a trial's other processes from these two.
    sys.argv, sys.modules["__main__"].__spec__ = ["dyadscope", *arguments], find_spec(cli.__name__)
    sys.exit(cli.main(arguments))
