"""Tables with a row for each start and each stop: Observer XT's exports, and BORIS's tabular ones."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from dyadscope.codes import event_tables as intervals
from dyadscope.codes.exports import BEHAVIOUR, BORIS_KIND, OBSERVER_KINDS, is_boris, is_observers
from dyadscope.codes.grouping import Groups, group_rows
from dyadscope.codes.observations import Code, Observation
from dyadscope.codes.pairing import Edge, pair
from dyadscope.codes.rows import Rows
from dyadscope.io.tables import Column, ColumnMap, Table, column_key

# Best first. Observer's Time_Relative_f, the milliseconds of Time_Relative_hms, is not a frame count.
_TIMES = (
    "Time_Relative_sf",
    "Relative Time (seconds)",
    "Time_Relative_hmsf",
    "Time",
    "Time (s)",
    "Time_Relative_hms",
)
_KINDS = (*OBSERVER_KINDS, BORIS_KIND, "Status")
HEADERS: list[list[Column]] = [[time, BEHAVIOUR, kind] for time in _TIMES for kind in _KINDS]

_EDGES = {
    **dict.fromkeys(["statestart", "start"], Edge.START),
    **dict.fromkeys(["statestop", "stop"], Edge.STOP),
    **dict.fromkeys(["point", "statepoint", "pointevent"], Edge.POINT),
}


def fits(table: Table) -> bool:
    """Whether the table is an event log. If its header also fits intervals, the cells decide."""
    if not table.has_any(HEADERS):
        return False
    return not intervals.fits(table) or any(
        _EDGES.get(column_key(kind)) in (Edge.START, Edge.STOP) for kind in set(_kinds(table))
    )


def read(table: Table, mapping: ColumnMap) -> list[Observation]:
    rows, observer = Rows(table), is_observers(table)
    clock = table.find(*_TIMES) or ""
    if clock == table.find("Time", "Time (s)") and table.has("Time_Relative_f"):  # a variable of the lab's
        clock = table.find("Time_Relative_hms") or clock
    times = table.seconds(clock, mapping.unit_of(table, clock) or "s", rows.faults)
    if column_key(clock) == "timerelativehms":
        times = np.floor(times) + table.numbers("Time_Relative_f", rows.faults) / 1000
    kinds = _kinds(table)
    edges = [_EDGES.get(column_key(kind)) for kind in kinds]
    # Observer can leave the stops out, and give each start its duration.
    by_duration = Edge.STOP not in edges and table.has("Duration_sf")
    ends = times + table.numbers("Duration_sf", rows.faults) if by_duration else times

    logs, labels, starts = rows.texts("Event_Log"), rows.texts(BEHAVIOUR), times.tolist()
    names = ("Observation", "Observation Name", "Observation id")
    own = {
        "observation": table.find(*(names if observer else reversed(names))),
        "track": table.find("Subject"),
        "label": table.find(BEHAVIOUR),
    }
    groups = group_rows(table, {role: name for role, name in own.items() if name}, labels, starts, starts)
    groups = _with_logs_as_coders(groups, logs, labels, starts)
    marks: dict[int, list[tuple[Hashable, Edge, Code]]] = defaultdict(list)
    for row, observation, code in rows.valid_events(groups, labels, starts, starts):
        if (edge := edges[row]) is None:
            observation.refuse(code, f"has the type {kinds[row]!r}. Mark it as a start, a stop or a point.")
        elif edge is Edge.START and ends[row] > code.start:
            observation.add(code._replace(end=round(float(ends[row]), 6)))
        else:
            key = code.track, code.label, logs[row] if observer else code.modifiers
            marks[id(observation)].append((key, edge, code))
    for observation in rows.observations.values():
        pair(observation, marks[id(observation)])
    return list(rows.observations.values())


def _kinds(table: Table) -> list[str]:
    return Rows(table).texts(*([BORIS_KIND] if is_boris(table) and not is_observers(table) else _KINDS))


def _with_logs_as_coders(
    groups: Groups, logs: Sequence[str], labels: Sequence[str], times: Sequence[float]
) -> Groups:
    """Treat event logs as separate coders if they code one actor's behaviour over the same time."""
    if len(set(logs)) < 2 or any(groups.coders):
        return groups
    coded: dict[tuple[str, str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, track, label, log, time in zip(groups.names, groups.tracks, labels, logs, times, strict=True):
        if label:
            coded[name, track, label][log].append(time)
    twice = {
        name
        for (name, _, _), by_log in coded.items()
        for one, other in combinations(by_log.values(), 2)
        if min(one) < max(other) and min(other) < max(one)
    }
    coders = [log if name in twice else "" for name, log in zip(groups.names, logs, strict=True)]
    return replace(groups, coders=coders)
