"""The interface through which shared code uses a task. Importing it does not import torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from dyadscope.errors import InputError, Problems, require, suggest
from dyadscope.io.folders import find
from dyadscope.runs import Run

if TYPE_CHECKING:
    from dyadscope.features.settings import ExtractSettings
    from dyadscope.reports.blocks import ReportTable
    from experiments.config import Config, Options
    from experiments.paper_tables import PaperTables
    from experiments.results import Paired, Results
    from experiments.scores import TaskScores
    from experiments.training import Plan


class Task(ABC):
    """A problem that dyadscope trains models for. Each method imports its module on first use."""

    name: ClassVar[str]  # as in `train-<name>` and `configs/<name>/`
    kind: ClassVar[str]  # what messages call its studies and runs
    study_files: ClassVar[tuple[str, ...]]  # any of which marks a folder as its study

    def is_study(self, folder: Path) -> bool:
        return any(find(folder, name).exists() for name in self.study_files)

    @abstractmethod
    def simulate(self, folder: Path, seed: int, signal: bool, **sizes: Any) -> None:
        """Write a simulated study."""

    @abstractmethod
    def check(self, study: Path, problems: Problems) -> "Sequence[str | ReportTable]":
        """Add a study's problems to `problems`, and say what it holds."""

    @abstractmethod
    def describe(
        self, study: Path, out: Path, frames: int, cache: Path | None, problems: Problems
    ) -> "Sequence[str | ReportTable]":
        """Write `out`/report.html and its tables, with `frames` in each picture, and give what to print."""

    @abstractmethod
    def extract(
        self,
        study: Path,
        cache: Path,
        settings: "ExtractSettings",
        shard: slice,
        devices: Sequence[str] | None,
    ) -> None:
        """Fill a study's cache from its videos."""

    @abstractmethod
    def options(self) -> "Options":
        """The options of training."""

    @abstractmethod
    def plan(self, config: "Config") -> "Plan":
        """Load the study and draw its splits, ready to train."""

    @abstractmethod
    def predict(self, run: Run, inputs: Sequence[Path], cache: Path | None) -> list[dict[str, Any]]:
        """A finished run's predictions, as rows."""

    @abstractmethod
    def write_predictions(
        self, run: Run, inputs: Sequence[Path], out: Path, cache: Path | None, face: str | None = None
    ) -> "ReportTable | None":
        """Write a finished run's predictions. Give a table of them if they are few enough to print.

        `face` says which is the child's in videos that no study lists.
        """

    @abstractmethod
    def evaluate(self, run: Run, study: Path, cache: Path | None) -> "Results":
        """Test a finished run on the people of a study whom it was not trained on."""

    @abstractmethod
    def compare(self, a: Run, b: Run, study: Path | None, cache: Path | None) -> "Paired":
        """Score two finished runs on the test people whom they share, by default in their own studies."""

    @abstractmethod
    def export_record(self, run: Run, trained_on: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """A run's record with `trained_on` in place of its people, and the fits that the record names."""

    @property
    @abstractmethod
    def scores(self) -> "TaskScores":
        """Reads the validation and test scores of finished runs."""

    @property
    @abstractmethod
    def paper_tables(self) -> "PaperTables":
        """Builds the tables of the task's paper."""


def tasks() -> dict[str, Task]:
    """Every task, by name."""
    from experiments.fxs.task import GazeTask
    from experiments.tal.task import BehaviourTask

    return {task.name: task for task in (BehaviourTask(), GazeTask())}


def task_named(name: str) -> Task:
    known = tasks()
    require(name in known, f"There is no task {name!r}. {suggest(name, known)}")
    return known[name]


def task_of_run(run: Run) -> Task:
    known, name = tasks(), str(run.manifest["task"])
    require(name in known, f"{run.folder} is a run of an unknown task, {name!r}. Upgrade dyadscope.")
    return known[name]


def task_of_study(root: Path) -> Task:
    known = tasks().values()
    for task in known:
        if task.is_study(root):
            return task
    raise InputError(
        f"{root} is not a study. Name a folder that holds one of: "
        f"{', '.join(name for task in known for name in task.study_files)}. "
        "For a folder of videos and coding files, run `dyadscope draft` first."
    )


def require_own_studies(run: Run, inputs: Sequence[Path]) -> None:
    """Refuse a study of another task among a run's inputs."""
    own = task_of_run(run)
    for path in (path for path in inputs if path.is_dir() and not own.is_study(path)):
        for task in tasks().values():
            require(
                not task.is_study(path),
                f"{path} is a {task.kind} study, and this is a {own.kind} run. Name another.",
            )
