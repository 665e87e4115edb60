"""Plain gaze tables: `time_s` with `x,y` or `region`, or any columns through a column map."""

import re

import numpy as np

from dyadscope.errors import require
from dyadscope.gaze.columns import coordinates, labels, refuse_rows, rows_that_say, times
from dyadscope.gaze.names import label_key
from dyadscope.gaze.samples import MAX_REGIONS, GazeSamples
from dyadscope.gaze.trackers.recordings import split_recordings
from dyadscope.tables import ColumnMap, Table

ROLES = ("time", "x", "y", "region", "participant", "recording", "valid", "lost")
_TIME = re.compile("time(s|secs?|seconds|ms|msec|milliseconds)?")
HEADERS = [[_TIME, "x", "y"], [_TIME, "region"]]
KEEP = ["participant", "recording", "valid", "lost"]

_YES = ("1", "true", "t", "yes", "y", "valid")
_NO = ("", "0", "false", "f", "no", "n", "invalid", "na", "nan", "#n/a")
_NO_REGION = ("", "nan", "#n/a")  # as programs write an empty cell. NA may well be a lab's own name.


def read(table: Table, unit: str | None) -> list[GazeSamples]:
    columns = {role: role for role in ROLES[1:] if table.has(role)}
    return read_mapped(table, ColumnMap(columns | {"time": table.find("time_s", _TIME) or ""}, unit))


def read_mapped(table: Table, mapping: ColumnMap) -> list[GazeSamples]:
    """`valid` names a column that is true for good samples, and `lost` one that is filled for bad ones."""
    columns = mapping.columns
    has_points = "x" in columns and "y" in columns
    require(
        "time" in columns and (has_points or "region" in columns),
        f"{table.source}: the column map needs time, and either x and y or region.",
    )
    time_s = times(table, columns["time"], mapping.unit_of(table, columns["time"]))
    lost = np.zeros(len(table), dtype=bool)
    if "valid" in columns:
        lost |= rows_that_say(table, columns["valid"], *_NO)
        refuse_rows(
            table,
            columns["valid"],
            ~lost & ~rows_that_say(table, columns["valid"], *_YES),
            "Write 1 or true for a good sample, and 0 or false for a lost one.",
        )
    if "lost" in columns:
        lost |= ~rows_that_say(table, columns["lost"], *_NO)
    points = regions = None
    if has_points:
        x, y = (np.where(lost, np.nan, coordinates(table, columns[axis])) for axis in "xy")
        points = np.where(_placeholders(x, y), np.nan, x), y
    if "region" in columns and (not has_points or table.filled(columns["region"]).any()):
        regions = _regions(table, columns["region"], lost)
    participant, recording = (columns.get(role, role) for role in ("participant", "recording"))
    return split_recordings(
        table, time_s, points, regions=regions, participant=participant, recording=recording
    )


def _regions(table: Table, column: str, lost: np.ndarray) -> tuple[list[str], np.ndarray]:
    spellings, indices = labels(table, column, label_key)
    names = list(map(label_key, spellings))
    require(
        len(set(names) - set(_NO_REGION)) <= MAX_REGIONS,
        f"{table.source}: {table.find(column)} holds {len(names):,} regions, and the limit is {MAX_REGIONS}. "
        "Check that it is the right column.",
    )
    return names, np.where(lost | np.isin(names, _NO_REGION)[indices], -1, indices)


def _placeholders(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Where a file that marks no loss in any other way writes one as a point, such as 0,0 or -9999,-9999.

    A real look at such a point has the tracker's noise around it, and a placeholder has next to none.
    """
    nowhere = np.zeros(len(x), dtype=bool)
    candidates = x[(x == y) & ((x <= 0) | (x >= 9999))]
    if len(candidates) < 3 or np.isnan(x + y).any():
        return nowhere
    values, counts = np.unique(candidates, return_counts=True)
    apart = np.hypot(x - values[counts.argmax()], y - values[counts.argmax()])
    others = apart > 0
    if counts.max() < 3 or len(np.unique(apart)) < 20:  # gaze with no noise at all shows nothing either way
        return nowhere
    reach = 0.1 * np.hypot(x[others].std(), y[others].std())
    return ~others if counts.max() > 3 * (apart[others] < reach).sum() else nowhere
