"""Tables with a row for each start and each stop: Observer XT's exports, and BORIS's tabular ones."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from dyadscope.codes import intervals
from dyadscope.codes.observations import Code, Observation
from dyadscope.codes.pairing import Edge, pair
from dyadscope.codes.rows import BEHAVIOUR, BORIS_KIND, Rows
from dyadscope.tables import Column, ColumnMap, Table, column_key

# Best first. Observer's Time_Relative_f, the milliseconds of Time_Relative_hms, is not a frame count.
_TIMES = (
    "Time_Relative_sf",
    "Relative Time (seconds)",
    "Time_Relative_hmsf",
    "Time",
    "Time (s)",
    "Time_Relative_hms",
)
_OBSERVER_KINDS = ("Event_Type", "State Event")
_KINDS = (*_OBSERVER_KINDS, BORIS_KIND, "Status")
HEADERS: list[list[Column]] = [[time, BEHAVIOUR, kind] for time in _TIMES for kind in _KINDS]

_EDGES = {
    **dict.fromkeys(["statestart", "start"], Edge.START),
    **dict.fromkeys(["statestop", "stop"], Edge.STOP),
    **dict.fromkeys(["point", "statepoint", "pointevent"], Edge.POINT),
}


def fits(table: Table) -> bool:
    """A lab's own variables can give an export the other layout's header too, so then the cells decide."""
    if not table.has_any(HEADERS):
        return False
    return not intervals.fits(table) or any(
        _EDGES.get(column_key(kind)) in (Edge.START, Edge.STOP) for kind in set(Rows(table).texts(*_KINDS))
    )


def read(table: Table, mapping: ColumnMap) -> list[Observation]:
    rows, observer = Rows(table), table.find(*_OBSERVER_KINDS)
    clock = table.find(*_TIMES) or ""
    times = table.seconds(clock, mapping.unit_of(table, clock) or "s", rows.faults)
    if column_key(clock) == "timerelativehms":
        times = np.floor(times) + table.numbers("Time_Relative_f", rows.faults) / 1000
    kinds = rows.texts(*_KINDS)
    edges = [_EDGES.get(column_key(kind)) for kind in kinds]
    # Observer can leave the stops out, and give each start its duration.
    by_duration = Edge.STOP not in edges and table.has("Duration_sf")
    ends = times + table.numbers("Duration_sf", rows.faults) if by_duration else times

    logs = rows.texts("Event_Log")
    marks: dict[str, list[tuple[Hashable, Edge, Code]]] = defaultdict(list)
    names = rows.texts("Observation id", "Observation", "Observation Name")
    for row, observation, code in rows.sound(
        names, rows.texts("Subject"), rows.texts(BEHAVIOUR), times.tolist(), times.tolist()
    ):
        if (edge := edges[row]) is None:
            observation.refuse(code, f"has the type {kinds[row]!r}. Mark it as a start, a stop or a point.")
        elif edge is Edge.START and ends[row] > code.start:
            observation.add(code._replace(end=round(float(ends[row]), 6)))
        else:
            key = code.track, code.label, logs[row] if observer else code.modifiers
            marks[names[row]].append((key, edge, code))
    for name, observation in rows.observations.items():
        pair(observation, marks[name])
    return list(rows.observations.values())
