"""Rank the trials that `wandb agent` ran, and give a test score without selection bias.

Writes the same results into the folder as `dyadscope sweep` does. Nothing is sent or fetched.
"""

from pathlib import Path

from dyadscope.errors import require
from dyadscope.runs import Run, locked
from experiments.arguments import command_parser
from experiments.sweeps.definition import Sweep, setting_value
from experiments.sweeps.results import write_results
from experiments.sweeps.trials import SweepFolder, Trial


def main(args: list[str]) -> None:
    parser = command_parser("rank", __doc__)
    parser.add_argument("file", help="the sweep's file, or `tal` or `fxs` for a shipped one")
    parser.add_argument("folder", type=Path, help="which holds the trials, such as runs/sweep-<id>")
    options = parser.parse_args(args)
    sweep, folder = Sweep.named(options.file), options.folder
    require(folder.is_dir(), f"{folder} is not a folder. Name the one that holds the trials.")
    with locked(folder, "Wait for it."):
        write_results(sweep, _trials(sweep, folder), folder)


def _trials(sweep: Sweep, folder: Path) -> list[Trial]:
    local = SweepFolder(folder)
    runs = [Run(path) for path in sorted(folder.iterdir())]
    trials = local.trials() if local.has_record else [_trial(sweep, run) for run in runs if run.begun]
    require(trials, f"{folder} holds no trial. Name the folder that holds the trials' own folders.")
    for trial in trials:
        require(
            not trial.finished or trial.run.manifest["task"] == sweep.task,
            f"{trial.folder} is not a run of train-{sweep.task}. Name the file that this sweep came from.",
        )
        if not trial.run.finished:
            trial.error = trial.error or "It has not finished."
    return trials


def _trial(sweep: Sweep, run: Run) -> Trial:
    settings = run.manifest["identity"]
    if run.finished:
        settings |= {"preset": run.settings["preset"]}
    values = {name: setting_value(settings, name) for name in sweep.parameters}
    # W&B does not say which of its Bayesian trials were drawn at random.
    return Trial(run.folder, values, steered=sweep.method == "bayes")
