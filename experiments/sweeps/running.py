"""Running a sweep's trials on this machine."""

import argparse
import logging
import os
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dyadscope.errors import InputError, require
from experiments.sweeps.search import Search
from experiments.sweeps.selection import ranked
from experiments.sweeps.trials import SweepFolder, Trial, digest
from experiments.trial import AGENT, MIXED_TRIALS, STUDY, SWEEP
from experiments.workers import THREADS, Slot, run_in_workers

log = logging.getLogger("dyadscope")

# By name, so that the sweep's own process never imports torch.
_PLAN, _TRAIN = (
    partial(pkgutil.resolve_name, f"experiments.trial_worker:{one}") for one in ("plan_slots", "train")
)


_KINDS_OF_TRIAL = {"preset", "data.crop"} | {
    f"model.{name}" for name in ("kind", "backbone", "optimizer", "scheduler", "regression")
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--study", type=Path, help=f"by default ${STUDY}, or else a simulated one")
    parser.add_argument("--out", type=Path, help="the folder for all trials (default: one under runs/)")
    parser.add_argument("--jobs", type=positive, help="trials at once (default: one for each GPU, or core)")
    parser.epilog = "Any other option, such as --trainer.max_epochs=2, goes to every trial."


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number from 1")
    return int(text)


@dataclass(frozen=True)
class Runner:
    search: Search
    options: Sequence[str]  # for every trial
    folder: SweepFolder
    slots: Sequence[Slot]

    def run(self, options_for: Callable[[Mapping[str, Any]], Sequence[str]] = lambda _: ()) -> list[Trial]:
        """Run every trial to its end or its failure. `options_for` gives further options for its values.

        Recorded trials are started again: each run resumes by itself, and refuses a study that has changed.
        """
        trials, sweep, logs = self.folder.trials(), self.search.sweep, self.folder.path / "logs"
        count, started = self.search.count_with(trials), {}
        were_finished = {trial for trial in trials if trial.run.finished}
        first_scored = None
        logs.mkdir(exist_ok=True)

        def jobs() -> Iterator[tuple[list[str], Path]]:
            for index in range(count):
                if index == len(trials):
                    trials.append(self.search.propose(self.folder.trial_folder(index), trials))
                    self.folder.save(trials)
                trial = trials[index]
                path = logs / f"{trial.folder.name}.txt"
                started[path] = trial, path.stat().st_size if path.exists() else 0
                options = *self.options, *options_for(trial.values), f"--run_dir={trial.folder}"
                yield sweep.arguments(trial.values, options), path

        log.info(f"{count} trials, {len(self.slots)} at a time, into {self.folder.path}.")
        with closing(run_in_workers(_TRAIN, jobs(), self.slots, "forkserver")) as finished:
            for number, ((_, path), _, status, seconds) in enumerate(finished, 1):
                trial, offset = started[path]
                error = _error(status, path, offset) if status else ""
                trial.error = error or ("" if trial.run.finished else "It stopped before its end.")
                if trial not in were_finished:
                    trial.seconds = round((trial.seconds or 0) + seconds, 1)
                self.folder.save(trials)
                if not trial.error:  # stop now if the trials cannot be ranked
                    ranked([first_scored := first_scored or trial, trial], sweep.metric)
                news = (
                    f"failed. {trial.error}"
                    if trial.error
                    else f"{sweep.metric} {trial.scores[sweep.metric]:.3f}"
                )
                log.info(f"[{number}/{count}] {trial.folder.name}: {news}")
        return trials


@contextmanager
def runner_for(
    search: Search, name: str, options: argparse.Namespace, passed: Sequence[str]
) -> Iterator[Runner]:
    """Lock the sweep's folder and plan its workers. By default the same command finds the same folder."""
    sweep = search.sweep
    passed = [*([f"--data.study={options.study.resolve()}"] if options.study else []), *passed]
    sweep.refuse_overrides(passed)
    identity = digest(sweep, [*passed, os.environ.get(STUDY, ""), str(search.seed)])
    folder = SweepFolder(options.out or Path("runs") / f"{name}-{identity}", identity)
    with folder.claim():
        yield Runner(search, passed, folder, _slots(search, folder.path, passed, options.jobs))


def _slots(search: Search, folder: Path, passed: Sequence[str], jobs: int | None) -> list[Slot]:
    """Plan from the first valid trial. An error that the first few trials share is the sweep file's."""
    shared: Slot = {name: os.environ[name] for name in THREADS if name in os.environ}  # the user's own stand
    shared |= dict.fromkeys(AGENT) | {
        SWEEP: str(folder),
        "PYTHONSAFEPATH": "1",  # the user's folder may have an experiments/ of its own
        "SLURM_JOB_NAME": "interactive",  # so that Lightning does not take a trial for the whole job
    }
    shared[MIXED_TRIALS] = "1" if _KINDS_OF_TRIAL & set(search.sweep.varied) else None
    trials: list[Trial] = []
    errors = []
    for _ in range(min(search.count, 5)):
        trials.append(search.propose(folder, trials))
        job = search.sweep.arguments(trials[-1].values, passed), jobs
        try:
            [done] = run_in_workers(_PLAN, [job], [shared], "forkserver")
            require(done.result, "The first trial's options could not be read, for the reason given above.")
            return [slot | shared for slot in done.result]
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _error(status: int, path: Path, offset: int) -> str:
    """Read a trial's error from its log. A failing disk is no fault of its settings, and stops the sweep."""
    if status < 0:
        return f"It was killed by signal {-status}, perhaps for want of memory."
    text = path.read_bytes()[offset:].decode(errors="replace").strip()
    _, ours, message = text.rpartition("dyadscope: ")
    if status != 2 and "Traceback" not in text:  # the log may have had no room for the message
        whole = ours and message.endswith(".")
        raise OSError(message if whole else f"{path} was cut short. Make room, and repeat the command.")
    return " ".join((message if ours else text.rpartition("\n")[2]).split()) or f"Exit status {status}."
