"""A sweep's trials, and the folder that records them."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dyadscope.errors import require
from dyadscope.runs import Run, holding, reading
from dyadscope.storage import write_json
from dyadscope.text import read_json
from experiments.scores import Scores, SplitKey, mean_scores
from experiments.sweeps.definition import Sweep
from experiments.task import task_of_run

FORMAT = 1
_RECORD = "sweep.json"
_KEPT: dict[str, Any] = {
    "values": dict,
    "quantiles": dict,
    "steered": bool,
    "error": str,
    "seconds": float | int | None,
}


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
class Ledger:
    """`sweep.json`: each trial's values, written before it starts, so that a resumed sweep keeps them."""

    folder: Path

    @property
    def exists(self) -> bool:
        return (self.folder / _RECORD).is_file()

    @contextmanager
    def claim(self, sweep: Sweep, options: Sequence[str]) -> Iterator[None]:
        """Hold the folder for a new sweep, or for the same one going on."""
        with holding(self.folder, _RECORD, "sweep", "--out"):
            identity = digest(sweep, options)
            # With nothing begun there is nothing to keep, and a corrected sweep may use the folder.
            if not self.exists or not any(Run(trial.folder).begun for trial in self.trials()):
                write_json(self.folder / _RECORD, {"format": FORMAT, "identity": identity, "trials": []})
            require(
                self._record().get("identity") == identity,
                f"{self.folder} holds a sweep with another file, study or options. Choose another --out.",
            )
            yield

    def trial_folder(self, index: int) -> Path:
        return self.folder / f"trial-{index + 1:03}"

    def trials(self) -> list[Trial]:
        with reading(self.folder / _RECORD):
            entries = self._record()["trials"]
            if not all(isinstance(one[key], kind) for one in entries for key, kind in _KEPT.items()):
                raise TypeError("a trial's entry is not as it was written")
            return [Trial(self.trial_folder(index), **one) for index, one in enumerate(entries)]

    def save(self, trials: Sequence[Trial]) -> None:
        entries = [{key: getattr(trial, key) for key in _KEPT} for trial in trials]
        write_json(self.folder / _RECORD, self._record() | {"trials": entries})

    def _record(self) -> dict[str, Any]:
        record = read_json(self.folder / _RECORD)
        require(
            isinstance(record, dict) and record.get("format") == FORMAT,
            f"{self.folder / _RECORD} was not written by this release of dyadscope. Choose another folder.",
        )
        return record


def digest(sweep: Sweep, options: Sequence[str]) -> str:
    """Stands for all that decides a sweep's trials, apart from their number."""
    facts = sweep.task, sweep.method, sweep.metric, sweep.parameters, sweep.command, list(options)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]
