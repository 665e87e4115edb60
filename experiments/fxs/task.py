"""The gaze classification task."""

from typing import TYPE_CHECKING

from experiments.task import Task

if TYPE_CHECKING:
    from experiments.paper_tables import PaperTables
    from experiments.scores import TaskScores


class GazeTask(Task):
    name = "fxs"

    @property
    def scores(self) -> "TaskScores":
        from experiments.fxs import scores

        return scores

    @property
    def paper_tables(self) -> "PaperTables":
        from experiments.fxs import paper_tables

        return paper_tables
