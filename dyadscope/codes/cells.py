"""Datavyu's long export: a row for each cell, with its codes after the offset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dyadscope.codes import datavyu
from dyadscope.codes.grouping import Groups
from dyadscope.codes.observations import Observation
from dyadscope.codes.rows import Rows
from dyadscope.errors import require
from dyadscope.io.tables import Column, ColumnMap, Table
from dyadscope.io.tables.table import matching

_OWN = ("column", "ordinal", "onset", "offset")
HEADERS: list[Sequence[Column]] = [_OWN]


def fits(table: Table) -> bool:
    return table.has_any(HEADERS)


def read(table: Table, mapping: ColumnMap) -> list[Observation]:
    """Read the cells, with times in milliseconds. Datavyu's own columns come first if a name repeats."""
    own = [matching(name, table.columns)[0] for name in _OWN]
    own += [at for at in matching("file", table.columns)[:1] if at < max(own) or len(table.columns) < 6]
    marks = datavyu.Marks.of(table.columns)
    confidence = matching(datavyu.CONFIDENCE, table.columns)[:1]
    others = [at for at in range(len(table.columns)) if at not in own + confidence]
    codes = [
        table.select([at]).texts(table.columns[at]) for at in others if table.columns[at] not in marks.names
    ]
    scores = table.texts(datavyu.CONFIDENCE) if confidence else None

    rows = Rows(table := table.select(own))
    starts, ends = (table.seconds(name, mapping.unit or "ms", rows.faults) for name in ("onset", "offset"))
    whole = np.nanmax(np.abs(np.r_[starts, ends] - np.r_[starts, ends].round(3)), initial=0) < 1e-9
    require(
        mapping.unit or whole,
        f"{table.source}: onset and offset are not whole milliseconds. Give their unit.",
    )
    files, tracks, blank = rows.texts("file"), rows.texts("column"), rows.texts()
    labels = ["|".join(cells[1:]) for cells in zip(blank, *codes, strict=True)]
    groups = Groups(files, tracks, blank, blank)
    if len({file for file, track in zip(files, tracks, strict=True) if track}) < 2:
        groups = replace(groups, names=blank)
    for row, observation, code in rows.valid_events(groups, labels, starts.tolist(), ends.tolist()):
        if scores is not None:
            observation.by_model, observation.stamp = True, marks.stamp
            code = marks.precode(code._replace(label=code.label.strip("|")), scores[row])
        observation.add(datavyu.as_cell(code))
    return list(rows.observations.values())
