"""Plain gaze tables: `time_s` with `x,y` or `region`, or any columns through a column map."""

import re
from collections.abc import Mapping

import numpy as np

from dyadscope.errors import require
from dyadscope.gaze.columns import labels, rows_that_say, times
from dyadscope.gaze.samples import MAX_REGIONS, GazeSamples
from dyadscope.gaze.trackers import validity
from dyadscope.gaze.trackers.recordings import split_recordings
from dyadscope.io.spelling import label_key
from dyadscope.io.tables import ColumnMap, Table
from dyadscope.io.tables.table import matching

ROLES = ("time", "x", "y", "region", "participant", "recording", "valid", "lost")
_TIME = re.compile("time(s|secs?|seconds|ms|msec|milliseconds)?")
HEADERS = [[_TIME, "x", "y"], [_TIME, "region"]]
_PERSON = re.compile("(participant|subject|subj|child|infant|baby)(id|name|code|number|no|nr)?|pid|sid")
KEEP = [_PERSON, "recording", *validity.HEADINGS]

_NO_REGION = ("", "nan", "#n/a")  # as programs write an empty cell. NA may well be a lab's own name.


def read(table: Table, unit: str | None) -> list[GazeSamples]:
    columns = {role: role for role in ("x", "y", "region") if table.has(role)}
    return read_mapped(table, ColumnMap(columns | {"time": table.find("time_s", _TIME) or ""}, unit))


def read_mapped(table: Table, mapping: ColumnMap) -> list[GazeSamples]:
    """Read the mapped columns. `valid` is true for good samples, and `lost` is filled for lost ones."""
    columns = mapping.columns
    has_points = "x" in columns and "y" in columns
    require(
        "time" in columns and (has_points or "region" in columns),
        f"{table.source}: the column map needs time, and either x and y or region.",
    )
    time_s = times(table, columns["time"], mapping.unit_of(table, columns["time"]))
    points = (table.numbers(columns["x"]), table.numbers(columns["y"])) if has_points else None
    lost = _lost(table, columns, points)
    regions = None
    if "region" in columns and (not points or table.filled(columns["region"]).any()):
        # R writes NA for all of a lost sample's cells.
        unseen = np.isnan(points[0]) & rows_that_say(table, columns["region"], "na") if points else False
        regions = _regions(table, columns["region"], lost | unseen)
    return split_recordings(
        table,
        time_s,
        points and (np.where(lost, np.nan, points[0]), points[1]),
        regions=regions,
        participant=columns.get("participant") or _participant_column(table),
        recording=columns.get("recording", "recording"),
    )


def _lost(table: Table, columns: Mapping[str, str], points: validity.Points | None) -> np.ndarray:
    readers = {"valid": validity.not_valid, "lost": validity.marked_lost}
    marks = [read(table, columns[role]) for role, read in readers.items() if role in columns]
    return np.logical_or.reduce(marks) if marks else validity.lost_by_heading(table, points)


def _participant_column(table: Table) -> str:
    """`participant`, or else a column such as `child ID` that holds several names."""
    names = [table.columns[index] for index in matching(_PERSON, table.columns)]
    several = (name for name in names if len(set(labels(table, name)[0]) - {""}) > 1)
    return table.find("participant") or next(several, "participant")


def _regions(table: Table, column: str, lost: np.ndarray) -> tuple[list[str], np.ndarray]:
    spellings, indices = labels(table, column, label_key)
    names = list(map(label_key, spellings))
    require(
        len(set(names) - set(_NO_REGION)) <= MAX_REGIONS,
        f"{table.source}: {table.find(column)} holds {len(names):,} regions, and the limit is {MAX_REGIONS}. "
        "Check that it is the right column.",
    )
    return names, np.where(lost | np.isin(names, _NO_REGION)[indices], -1, indices)
