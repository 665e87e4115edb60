"""One W&B run for a whole training run, held by its first process.

Curves are read from the run's own CSV logs, so fits in other processes need no connection of their own.
"""

import logging
import os
import re
import secrets
import shlex
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dyadscope.errors import InputError, require
from dyadscope.runs import Run
from dyadscope.storage import write_text
from dyadscope.text import read_text
from experiments.config import Config
from experiments.scores import StoredEstimates, mean_scores
from experiments.task import task_of_run
from experiments.tracking import allowed
from experiments.trial import in_sweep, under_agent

log = logging.getLogger("dyadscope")

_POLL_S = 5
_PLOTTED = re.compile(r"/(m?AP(@.*)?|auc)$")

# Turns off all that the client gathers by itself.
_PRIVATE: dict[str, Any] = {
    "program": "dyadscope",
    "host": "",
    "docker": "",
    "console": "off",
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "label_disable": True,
    "sagemaker_disable": True,
    "config_paths": [],
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


@contextmanager
def tracked(config: Config, run: Run) -> Iterator[None]:
    """Send curves while the block runs, and the finished run's figures after it."""
    remote, curves, status = _start(config, run), Counter[str](), 1
    stop = threading.Event()

    def follow() -> None:
        while not stop.wait(_POLL_S):
            _send_curves(remote, run, curves)

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        try:
            yield
        finally:
            stop.set()
            follower.join()
            _send_curves(remote, run, curves)
        _send_results(remote, run)
        status = 0
    finally:
        offline, folder = remote.offline, Path(remote.dir).parent
        remote.finish(exit_code=status)
        if offline:  # a plain `wandb sync` would add the path of its own program
            command = "WANDB_PROGRAM=dyadscope WANDB_ERROR_REPORTING=false wandb sync"
            log.info(f"Nothing was sent. To send it: {command} {shlex.quote(str(folder))}")


def _start(config: Config, run: Run) -> Any:
    os.environ["WANDB_ERROR_REPORTING"] = "false"  # tracebacks hold paths and ids
    import wandb

    options: dict[str, Any] = {"mode": "offline"} if config.config.wandb == "offline" else {}
    if not under_agent():  # which names the project and the run itself
        record = run.folder / ".wandb" / "id"
        if record.exists():
            options["resume"] = "allow"
        else:
            write_text(record, secrets.token_hex(6))
        name = read_text(record)
        require(name.isalnum(), f"{record} is damaged. Delete it to start a new W&B run.")
        options |= {"id": name, "project": os.environ.get("WANDB_PROJECT", "dyadscope")}
    try:
        remote = wandb.init(
            dir=run.folder,
            config=allowed.settings(config),
            settings=wandb.Settings(use_dot_wandb=True, silent=True, **_PRIVATE),
            **options,
        )
    except wandb.Error as error:
        raise InputError(f"W&B: {error}\nRun `wandb login`, or train with --wandb=offline.") from None
    if not remote.offline:
        log.info(f"Logging to {remote.url}")
    return remote


def _send_curves(remote: Any, run: Run, sent: Counter[str]) -> None:
    for fit in run.fits_begun():
        rows = run.history(fit)[sent[fit] :]
        if rows and not sent[fit]:
            remote.define_metric(f"{fit}/*", step_metric=f"{fit}/epoch", summary="none")
        for row in rows:
            remote.log({f"{fit}/{key}": value for key, value in allowed.curve_point(row).items()})
        sent[fit] += len(rows)


def _send_results(remote: Any, run: Run) -> None:
    import wandb

    results: dict[str, Any] = {"simulated": bool(run.metrics["simulated"])}
    results |= mean_scores(task_of_run(run).scores.validation_scores(run))
    if not in_sweep():  # where nobody should be able to rank trials by a test figure
        figures = allowed.tested_figures(run)
        for name, estimate in figures.items():
            results |= {
                name: estimate["value"],
                f"{name}_low": estimate["low"],
                f"{name}_high": estimate["high"],
            }
        results["test/plot"] = wandb.Image(_plot(figures, results["simulated"]))
    remote.log(results)


def _plot(figures: StoredEstimates, simulated: bool) -> Figure:
    """Drawn from the allowed figures alone, so it can show nothing else."""
    names = [name for name in figures if _PLOTTED.search(name)]
    value, low, high = (
        np.array([figures[name][key] for name in names], dtype=float) for key in ("value", "low", "high")
    )
    figure = Figure(figsize=(6, 1 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.hlines(names, low, high)
    axes.plot(value, names, "o")
    axes.set(xlim=(0, 1.02), title="95 % intervals over people" + " (simulated data)" * simulated)
    axes.invert_yaxis()
    return figure
