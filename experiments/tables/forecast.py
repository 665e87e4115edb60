"""How long a grid of trials will take, from a few steps of each model on this machine and this study."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from dyadscope.errors import require
from dyadscope.storage import PARTIAL
from dyadscope.text import read_json
from experiments.sweeps.running import Runner
from experiments.sweeps.trials import Trial

_TIMING = (
    "--trainer.callbacks+=experiments.tables.stopwatch.Stopwatch",
    "--trainer.num_sanity_val_steps=1",
    "--wandb=false",
)


def seconds_left(runner: Runner, paper: ModuleType) -> float:
    """`paper` is experiments.tables.behaviour or .gaze."""
    points = enumerate(runner.search.sweep.grid())
    trials = [Trial(runner.ledger.trial_folder(index), values) for index, values in points]
    kinds: dict[str, list[Trial]] = {}
    for trial in (one for one in trials if not one.finished):
        kinds.setdefault(str(trial.values | {"seed_everything": 0}), []).append(trial)

    seconds, parts = [], 0
    with TemporaryDirectory(prefix=PARTIAL, dir=runner.ledger.folder) as scratch:
        pilots = [replace(own[0], folder=Path(scratch) / own[0].folder.name) for own in kinds.values()]
        alone = ["--jobs=1"] * (runner.search.sweep.task == "fxs")
        for ended in runner.workers.run(
            runner.job(one, *paper.options_for(one), *_TIMING, *alone) for one in pilots
        ):
            require(not ended.error, ended.error)
        for pilot, own in zip(pilots, kinds.values(), strict=True):
            settings = pilot.run.settings
            data = settings["data"]
            parts = parts or paper.parts(Path(data["study"]), data["cache"] and Path(data["cache"]))
            fits, besides = paper.work(settings, parts)
            seconds += [fits * read_json(pilot.folder / "timing.json") + besides] * len(own)
    return max([sum(seconds) / len(runner.workers.seats), *seconds])


def in_words(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.0f} {unit}"
    return "a minute" if seconds >= 45 else "half a minute or less"
