"""What a training command learns from its environment: its study, and whether it is a sweep's trial."""

import logging
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from filelock import FileLock

from experiments.commands import simulate

log = logging.getLogger("dyadscope")

STUDY = "DYADSCOPE_STUDY"
SWEEP = "DYADSCOPE_SWEEP"  # the folder of the local sweep that started this process
# Set where a sweep's trials are of several kinds, so that an option may bear on only some of them.
MIXED_TRIALS = "DYADSCOPE_MIXED_TRIALS"
AGENT = ("WANDB_SWEEP_ID", "WANDB_RUN_ID")


def under_agent() -> bool:
    return all(map(os.environ.get, AGENT))


def in_sweep() -> bool:
    return under_agent() or SWEEP in os.environ


def agent_folder(run_dir: str | None) -> Path:
    """The folder of an agent's trial, named by W&B's ids, since two trials may have equal settings."""
    sweep, run = (Path(os.environ[name]).name for name in AGENT)
    return Path(run_dir or f"runs/sweep-{sweep}") / run


def default_study(task: str) -> str | None:
    """The study named in the environment, or else, in a sweep, a simulated one that all trials share."""
    if os.environ.get(STUDY) or not in_sweep():
        return os.environ.get(STUDY)
    log.warning(f"No study is named, by an option or by {STUDY}, so trials run on simulated data.")
    sweep = agent_folder(None).parent if under_agent() else Path(os.environ[SWEEP])
    return str(simulated_study(task, sweep))


def simulated_study(task: str, parent: Path) -> Path:
    folder = parent / "simulated"
    parent.mkdir(parents=True, exist_ok=True)
    with FileLock(parent / ".simulating"), redirect_stdout(sys.stderr):
        if not folder.exists():
            simulate.main([task, str(folder)])
    return folder
