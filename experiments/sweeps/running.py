"""Running a sweep's trials on this machine."""

import argparse
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dyadscope.errors import InputError
from experiments.sweeps.search import Search
from experiments.sweeps.trials import Ledger, Trial, digest
from experiments.sweeps.workers import Job, Workers
from experiments.trial import STUDY

log = logging.getLogger("dyadscope")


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
    ledger: Ledger
    workers: Workers

    def job(self, trial: Trial, *more: str) -> Job:
        arguments = [*self.search.sweep.arguments(trial.values), *self.options, *more]
        log_file = trial.folder.parent / "logs" / f"{trial.folder.name}.txt"
        return Job([*arguments, f"--run_dir={trial.folder}"], log_file)

    def run(self, more: Callable[[Trial], Sequence[str]] = lambda trial: ()) -> list[Trial]:
        """Every trial, finished or failed. `more` gives further options for each.

        Recorded trials are started again: each run resumes by itself, and refuses a study that has changed.
        """
        trials, metric = self.ledger.trials(), self.search.sweep.metric
        count, by_log, were_finished = self.search.count_with(trials), {}, set()

        def jobs() -> Iterator[Job]:
            for index in range(count):
                if index == len(trials):
                    trials.append(self.search.propose(self.ledger.trial_folder(index), trials))
                    self.ledger.save(trials)
                elif trials[index].run.finished:
                    were_finished.add(trials[index])
                job = self.job(trials[index], *more(trials[index]))
                by_log[job.log] = trials[index]
                yield job

        log.info(f"{count} trials, {len(self.workers.seats)} at a time, into {self.ledger.folder}.")
        for number, ended in enumerate(self.workers.run(jobs()), 1):
            trial = by_log[ended.job.log]
            trial.error = ended.error or ("" if trial.run.finished else "It stopped before its end.")
            if trial not in were_finished:
                trial.seconds = round((trial.seconds or 0) + ended.seconds, 1)
            self.ledger.save(trials)
            news = f"failed. {trial.error}" if trial.error else f"{metric} {trial.scores[metric]:.3f}"
            log.info(f"[{number}/{count}] {trial.folder.name}: {news}")
        return trials


@contextmanager
def runner_for(
    search: Search, name: str, options: argparse.Namespace, passed: Sequence[str]
) -> Iterator[Runner]:
    """Claim the sweep's folder and start its workers. By default the same command finds the same folder."""
    sweep = search.sweep
    passed = [*([f"--data.study={options.study.resolve()}"] if options.study else []), *passed]
    sweep.refuse_overrides(passed)
    identity = [*passed, os.environ.get(STUDY, ""), str(search.seed)]
    ledger = Ledger(options.out or Path("runs") / f"{name}-{digest(sweep, identity)}")
    with ledger.claim(sweep, identity):
        yield Runner(search, passed, ledger, _workers(search, ledger, passed, options.jobs))


def _workers(search: Search, ledger: Ledger, passed: Sequence[str], jobs: int | None) -> Workers:
    """One trial's bad value must not stop the sweep, but a fault that the first few share is the file's."""
    earlier: list[Trial] = []
    errors = []
    for _ in range(min(search.count, 5)):
        earlier.append(search.propose(ledger.folder, earlier))
        try:
            return Workers.at_hand(
                ledger.folder, [*search.sweep.arguments(earlier[-1].values), *passed], jobs
            )
        except InputError as error:
            errors.append(error)
    raise errors[0]
