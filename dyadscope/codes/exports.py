"""Separating a coding tool's own columns from a lab's variables, which may have the same names."""

import re
from dataclasses import replace

from dyadscope.codes.boris import CODED_BY, STAMP
from dyadscope.codes.grouping import CODER
from dyadscope.io.sheets import SUBJECT
from dyadscope.io.tables import Table, column_key
from dyadscope.io.tables.table import matching

BEHAVIOUR = re.compile("behaviou?r")
BORIS_KIND = re.compile("behaviou?rtype")
OBSERVER_KINDS = ("Event_Type", "State Event")
_FPS = re.compile("fps(?:frames)?")
_OBSERVER_CLOCK = re.compile("timerelative(?:sf|hmsf|hms)|relativetimeseconds")
_BORIS_KINDS = {"START", "STOP", "POINT", "STATE"}
_SUBJECT_DURATION = "Observation duration by subject by observation"


def own_columns(table: Table) -> Table:
    """The table without the variables that could be taken for a column of BORIS's or Observer's."""
    if is_observers(table):
        kind = matching(table.find(*OBSERVER_KINDS) or "", table.columns)[0]
        own = ("Time", "Observation", "Event_Log", "Subject", BEHAVIOUR)
        # These stand just before the event's type.
        nearest = [
            min(found, key=lambda at: (at > kind, abs(at - kind)))
            for column in own
            if (found := matching(column, table.columns))
        ]
        return _each_once(table, [kind, *nearest, *range(len(table.columns))])
    if not (table.has(BEHAVIOUR) and (is_boris(table) or table.stated("Observation id"))):
        return table
    table = _realigned(table)
    everything = range(len(table.columns))
    fps, subject = matching(_FPS, table.columns), matching("Subject", table.columns)
    if not (fps and subject and fps[0] < subject[-1] < matching(BEHAVIOUR, table.columns)[-1]):
        return _each_once(table, [0, *reversed(everything)])
    variables = range(fps[0] + 1, subject[-1])
    identifying = {
        at for column in (CODED_BY, STAMP, CODER, SUBJECT) for at in matching(column, table.columns)
    } - set(subject)
    return _each_once(table, [at for at in everything if at not in variables or at in identifying])


def is_observers(table: Table) -> bool:
    clock = table.has(_OBSERVER_CLOCK) or (table.has("Time") and not table.has(BORIS_KIND))
    has_header = clock and table.has(BEHAVIOUR) and table.find(*OBSERVER_KINDS)
    return bool(has_header) and not (is_boris(table) and table.has("Observation date"))


def is_boris(table: Table) -> bool:
    return table.has("Observation id") and table.has(BORIS_KIND)


def _each_once(table: Table, preferred: list[int]) -> Table:
    """Keep one column of each name: the one that comes first in `preferred`."""
    kept = {column_key(table.columns[at]).replace("iour", "ior"): at for at in reversed(preferred)}
    return table.select(sorted(kept.values()))


def _realigned(table: Table) -> Table:
    """Repair a BORIS header that is shifted because a variable has a built-in column's exact name."""
    if not (len(table) and table.has("Media file name") and table.has("Behavioral category")):
        return table
    kinds = [at for at, cells in enumerate(table.cells) if set(cells.unique().to_pylist()) <= _BORIS_KINDS]
    is_aggregated = table.has(_SUBJECT_DURATION)
    times = ["Start (s)", "Stop (s)", "Duration (s)"] if is_aggregated else ["Time"]
    if not kinds or table.columns[kinds[-1] :][: 1 + len(times)] == ["Behavior type", *times]:
        return table
    before = ["Subject", *[_SUBJECT_DURATION] * is_aggregated, "Behavior", "Behavioral category"]
    before += [name for name in table.columns if name.startswith("Modifier #")]
    names = [*before, "Behavior type", *times, "Media file name"]
    first = kinds[-1] - len(before)
    if first < 0 or first + len(names) > len(table.columns) or not set(names) <= set(table.columns):
        return table
    return replace(table.select(range(first + len(names))), columns=[*table.columns[:first], *names])
