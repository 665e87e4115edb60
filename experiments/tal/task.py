"""The behaviour localization task."""

from typing import TYPE_CHECKING

from experiments.task import Task

if TYPE_CHECKING:
    from experiments.paper_tables import PaperTables
    from experiments.scores import TaskScores


class BehaviourTask(Task):
    name = "tal"

    @property
    def scores(self) -> "TaskScores":
        from experiments.tal import scores

        return scores

    @property
    def paper_tables(self) -> "PaperTables":
        from experiments.tal import paper_tables

        return paper_tables
