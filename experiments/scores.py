"""The interface through which sweeps and W&B read the scores of finished runs."""

import csv
import io
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from dyadscope.io.records import parse_record
from dyadscope.io.tables.writing import unguarded
from dyadscope.io.text import read_text
from dyadscope.limits import TABLE_BYTES
from dyadscope.metrics.rates import defined_mean
from dyadscope.reports.blocks import ReportTable
from dyadscope.runs import Run

Goal = Literal["maximize", "minimize"]
Scores = dict[str, float]
SplitKey = tuple[str, int]  # the case group, if there is one, and the number in splits.csv
StoredEstimates = dict[str, dict[Literal["value", "low", "high"], float | None]]


class Role(NamedTuple):
    case: str
    split: int
    person: str
    role: Literal["train", "val", "test"]


class TaskScores(Protocol):
    METRICS: tuple[str, ...]  # what a sweep may optimize, the default first
    TIE_BREAKERS: tuple[str, ...]

    def goal(self, metric: str) -> Goal | None:
        """The direction in which a metric improves, or None if it is not a validation metric."""

    def validation_scores(self, run: Run) -> dict[SplitKey, Scores]:
        """Each split's validation scores."""

    def roles(self, run: Run) -> frozenset[Role]:
        """Each person's role in each split."""

    def pooled_test(self, chosen: Mapping[SplitKey, Run]) -> tuple[dict[str, Any], list[ReportTable]]:
        """Pool the test people of all splits, each scored by the run chosen for that split."""

    def anonymous_test_scores(self, run: Run) -> StoredEstimates:
        """Scores over all test people, under names that hold none of the user's text."""


def mean_scores(splits: Mapping[SplitKey, Scores]) -> Scores:
    """Average each score over the splits in which it is defined."""
    names = list(next(iter(splits.values())))
    table = np.array([[scores[name] for name in names] for scores in splits.values()])
    return dict(zip(names, defined_mean(table, axis=0).tolist(), strict=True))


def read_roles(run: Run, person_column: str) -> frozenset[Role]:
    """Read a run's splits.csv."""
    path = run.folder / "splits.csv"
    rows = csv.DictReader(io.StringIO(read_text(path, TABLE_BYTES), newline=""))
    cells = [
        [unguarded(row.get(key) or "") for key in ("case", "split", person_column, "role")] for row in rows
    ]
    return frozenset(parse_record(list[Role], cells, path))
