"""The interface through which shared code uses a task. Importing it does not import torch."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from dyadscope.errors import require, suggest
from dyadscope.runs import Run

if TYPE_CHECKING:
    from experiments.paper_tables import PaperTables
    from experiments.scores import TaskScores


class Task(ABC):
    """A problem that dyadscope trains models for. Each property imports its module on first use."""

    name: ClassVar[str]  # as in `train-<name>` and `configs/<name>/`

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
