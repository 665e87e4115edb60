"""Plain gaze tables: `time_s` with `x,y` or `region`, or any columns through a column map."""

import numpy as np

from dyadscope.errors import require
from dyadscope.gaze.samples import GazeSamples
from dyadscope.gaze.trackers.recordings import rows_that_say, split_recordings
from dyadscope.tables import ColumnMap, Table

ROLES = ("time", "x", "y", "region", "participant", "recording", "valid", "lost")
_TIMES = ("time_s", "time_ms", "time")
HEADERS = [[time, *gaze] for time in _TIMES for gaze in (["x", "y"], ["region"])]
KEEP = ["participant", "recording"]

_NO = ("", "0", "0.0", "false", "no", "invalid", "na", "nan")


def read(table: Table, unit: str | None) -> list[GazeSamples]:
    columns = {role: role for role in ("x", "y", "region", *KEEP) if table.has(role)}
    return read_mapped(table, ColumnMap(columns | {"time": table.find(*_TIMES) or ""}, unit))


def read_mapped(table: Table, mapping: ColumnMap) -> list[GazeSamples]:
    """`valid` names a column that is true for good samples, and `lost` one that is filled for bad ones."""
    columns = mapping.columns
    has_points = "x" in columns and "y" in columns
    require(
        "time" in columns and (has_points or "region" in columns),
        f"{table.source}: the column map needs time, and either x and y or region.",
    )
    time_s = table.seconds(columns["time"], mapping.unit_of(table, columns["time"]))
    lost = np.zeros(len(table), dtype=bool)
    if "valid" in columns:
        lost |= rows_that_say(table, columns["valid"], *_NO)
    if "lost" in columns:
        lost |= ~rows_that_say(table, columns["lost"], *_NO)
    points = regions = None
    if has_points:
        points = np.where(lost, np.nan, table.numbers(columns["x"])), table.numbers(columns["y"])
    if "region" in columns:
        names, indices = table.categories(columns["region"])
        regions = np.where(lost, "", np.array(names, dtype=str)[indices])
    participant, recording = (columns.get(role, role) for role in KEEP)
    return split_recordings(
        table, time_s, points, regions=regions, participant=participant, recording=recording
    )
