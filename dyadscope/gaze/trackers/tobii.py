"""What the exports of Tobii's programs have in common."""

from collections.abc import Sequence

import numpy as np

from dyadscope.gaze.trackers.validity import lost_in_tobii
from dyadscope.io.tables import Column, Table

VALIDITY = ("ValidityLeft", "ValidityRight")


def sample_rows(table: Table, x: Column, marks: Sequence[Column], events: Sequence[Column]) -> Table:
    """Leave out the rows of events and of the mouse, and keep those of lost samples.

    Only samples fill `marks` and only other rows fill `events`. Users choose which columns to export.
    """
    marked = [table.filled(column) for column in (*VALIDITY, *marks) if table.has(column)]
    if marked := [filled for filled in marked if filled.any()]:
        return table.where(np.logical_or.reduce([table.filled(x), *marked]))
    others = [table.filled(column) for column in events if table.has(column)]
    return table.where(table.filled(x) | ~np.logical_or.reduce([np.zeros(len(table), bool), *others]))


def points(table: Table, x_column: Column, y_column: Column) -> tuple[np.ndarray, np.ndarray]:
    """Read x and y, with NaN where neither eye was found. Studio may write that as 0,0."""
    x, y = table.numbers(x_column), table.numbers(y_column)
    x = np.where((x == 0) & (y == 0), np.nan, x)
    if all(map(table.has, VALIDITY)):
        x[lost_in_tobii(table, VALIDITY, (x, y))] = np.nan
    return x, y
