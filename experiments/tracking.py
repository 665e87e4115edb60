"""One W&B run for a whole training run, with each fit's curves under the fit's name."""

import logging
import os
import re
import secrets
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch.loggers import Logger
from matplotlib.figure import Figure

from dyadscope.errors import require
from dyadscope.io.storage import write_text
from dyadscope.io.text import read_text
from dyadscope.runs import Run
from experiments.config import Config
from experiments.scores import StoredEstimates, mean_scores
from experiments.task import task_of_run
from experiments.trial import in_sweep, under_agent
from lightning_modules.loggers import PrivateWandbLogger, allowed_metrics

log = logging.getLogger("dyadscope")

_PLOTTED = re.compile(r"/(m?AP(@.*)?|auc)$")


class _FitLogger(PrivateWandbLogger):
    """Sends one fit's training and validation curves to an open run. Epochs count from 1."""

    def __init__(self, experiment: Any, fit: str) -> None:
        super().__init__()
        self._experiment, self.fit = experiment, fit
        self.sent: set[tuple[float, str]] = set()  # by epoch and metric
        experiment.define_metric(f"{fit}/*", step_metric=f"{fit}/epoch", summary="none")

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The run's settings have been sent already."""

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if "epoch" in metrics:
            self.send(metrics["epoch"] + 1, metrics)

    def send(self, epoch: float, metrics: Mapping[str, float]) -> None:
        point = {
            key: one for key, one in allowed_metrics(metrics).items() if key.startswith(("train/", "val/"))
        }
        if point:
            self.sent |= {(epoch, key) for key in point}
            self.experiment.log({f"{self.fit}/{key}": one for key, one in (point | {"epoch": epoch}).items()})


# The open W&B run, by process id, since a forked worker must not use its parent's.
_sessions: dict[int, tuple[Any, Run, dict[str, _FitLogger]]] = {}


def fit_loggers(fit: str) -> list[Logger]:
    """The loggers for one fit's Trainer: none when W&B is off, or in any process but the run's first.

    The epochs that the fit's history.csv already holds are sent first.
    """
    if os.getpid() not in _sessions:
        return []
    experiment, run, loggers = _sessions[os.getpid()]
    logger = loggers[fit] = loggers.get(fit) or _FitLogger(experiment, fit)
    for row in run.history(fit) if fit in run.fits_begun() else ():
        logger.send(row["epoch"], {key: row[key] for key in row if (row["epoch"], key) not in logger.sent})
    return [logger]


def send_stored_curves(run: Run) -> None:
    """Send the curves of fits that were trained in another process, or before the run was resumed."""
    for fit in run.fits_begun() if os.getpid() in _sessions else ():
        fit_loggers(fit)


@contextmanager
def tracked(config: Config, run: Run) -> Iterator[None]:
    """Hold a W&B run open for the block, and send the finished run's scores after it."""
    logger, status = PrivateWandbLogger(run.folder, config.config.wandb == "offline", _run_id(run)), 1
    experiment = logger.experiment
    try:
        named = {"task": config.task.name, "preset": config.config.preset, "seed_everything": config.seed}
        logger.log_hyperparams(config.identity() | named)
        if not experiment.offline:
            log.info(f"Logging to {experiment.url}")
        _sessions[os.getpid()] = experiment, run, {}
        try:
            yield
        finally:
            send_stored_curves(run)
        experiment.log(_results(run))
        status = 0
    finally:
        _sessions.clear()
        offline, folder = experiment.offline, Path(experiment.dir).parent
        experiment.finish(exit_code=status)
        if offline:  # a plain `wandb sync` would add the path of its own program
            command = "WANDB_PROGRAM=dyadscope WANDB_ERROR_REPORTING=false wandb sync"
            log.info(f"Nothing was sent. To send it: {command} {shlex.quote(str(folder))}")


def _run_id(run: Run) -> str | None:
    """The id of the folder's W&B run. An agent chooses the id itself."""
    if under_agent():
        return None
    if not (path := run.folder / ".wandb" / "id").exists():
        write_text(path, secrets.token_hex(6))
    require(read_text(path).isalnum(), f"{path} is damaged. Delete it to start a new W&B run.")
    return read_text(path)


def _results(run: Run) -> dict[str, Any]:
    import wandb

    task, simulated = task_of_run(run).scores, bool(run.metrics["simulated"])
    results = allowed_metrics(mean_scores(task.validation_scores(run))) | {"simulated": simulated}
    if not in_sweep():  # where nobody should be able to rank trials by a test score
        scores = allowed_metrics(task.anonymous_test_scores(run))
        for name, one in scores.items():
            results |= {name: one["value"], f"{name}_low": one["low"], f"{name}_high": one["high"]}
        results["test/plot"] = wandb.Image(_plot(scores, simulated))
    return results


def _plot(scores: StoredEstimates, simulated: bool) -> Figure:
    """Plot the main test scores with their intervals."""
    names = [name for name in scores if _PLOTTED.search(name)]
    value, low, high = (
        np.array([scores[name][key] for name in names], dtype=float) for key in ("value", "low", "high")
    )
    figure = Figure(figsize=(6, 1 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.hlines(names, low, high)
    axes.plot(value, names, "o")
    axes.set(xlim=(0, 1.02), title="95 % intervals over people" + " (simulated data)" * simulated)
    axes.invert_yaxis()
    return figure
