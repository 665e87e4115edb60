"""A sweep's trials, and the folder that records them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from dyadscope.errors import require
from dyadscope.io.records import parse_record
from dyadscope.io.storage import write_json
from dyadscope.io.text import read_json
from dyadscope.runs import Run, holding
from experiments.scores import Scores, SplitKey, mean_scores
from experiments.sweeps.definition import Sweep
from experiments.task import task_of_run

FORMAT: Literal[1] = 1
_RECORD = "sweep.json"


@dataclass(frozen=True)
class TrialRecord:
    values: dict[str, Any]
    quantiles: dict[str, float]
    steered: bool
    error: str
    seconds: float | None


@dataclass(frozen=True)
class SweepRecord:
    """`sweep.json`. A trial's values are written before it starts, so that a resumed sweep keeps them."""

    format: Literal[1]
    identity: str
    trials: list[TrialRecord]


@dataclass(eq=False)
class Trial:
    folder: Path
    values: dict[str, Any]
    quantiles: dict[str, float] = field(default_factory=dict)  # at which the values were drawn
    steered: bool = False  # whether other trials' scores had a part in choosing its values
    error: str = ""
    seconds: float | None = None

    @property
    def run(self) -> Run:
        return Run(self.folder)

    @property
    def finished(self) -> bool:
        return not self.error and self.run.finished

    @cached_property
    def splits(self) -> dict[SplitKey, Scores]:
        return task_of_run(self.run).scores.validation_scores(self.run)

    @cached_property
    def scores(self) -> Scores:
        return mean_scores(self.splits)


@dataclass(frozen=True)
class SweepFolder:
    path: Path
    identity: str = ""  # the `digest` of the sweep that writes here

    @property
    def has_record(self) -> bool:
        return (self.path / _RECORD).is_file()

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Lock the folder for a new sweep, or for the same one to resume."""
        with holding(self.path, _RECORD, "sweep", "--out"):
            # With nothing begun there is nothing to keep, and a corrected sweep may use the folder.
            if not self.has_record or not any(trial.run.begun for trial in self.trials()):
                self.save([])
            require(
                self._read().identity == self.identity,
                f"{self.path} holds a sweep with another file, study or options. Choose another --out.",
            )
            yield

    def trial_folder(self, index: int) -> Path:
        return self.path / f"trial-{index + 1:03}"

    def trials(self) -> list[Trial]:
        return [Trial(self.trial_folder(index), **vars(one)) for index, one in enumerate(self._read().trials)]

    def save(self, trials: Sequence[Trial]) -> None:
        records = [
            TrialRecord(one.values, one.quantiles, one.steered, one.error, one.seconds) for one in trials
        ]
        write_json(self.path / _RECORD, asdict(SweepRecord(FORMAT, self.identity, records)))

    def _read(self) -> SweepRecord:
        source = f"{self.path / _RECORD} is damaged, or from a later release"
        return parse_record(SweepRecord, read_json(self.path / _RECORD), source)


def digest(sweep: Sweep, options: Sequence[str]) -> str:
    """Hash all that decides a sweep's trials, apart from their number. Stored sweeps resume by it."""
    facts = sweep.task, sweep.method, sweep.metric, sweep.parameters, sweep.command, list(options)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]
