"""Tables with a row for each event: BORIS's aggregated export, Datavyu's long export, and any CSV."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dyadscope import numerals
from dyadscope.codes.datavyu import as_cell
from dyadscope.codes.observations import Observation
from dyadscope.codes.precodes import PreCodes, Scheme
from dyadscope.codes.rows import BEHAVIOUR, BORIS_KIND, Rows
from dyadscope.errors import require
from dyadscope.tables import Column, ColumnMap, Table, column_key, csv_text

ROLES = ("start", "end", "duration", "label", "track", "observation", "score")
MODEL_COLUMNS = ("recording", "label", "start_s", "end_s", "score")


def _timed(words: str) -> tuple[Column, ...]:
    """A name with its unit comes first: BORIS's `Start (s)` may stand beside a lab's own `Start time`."""
    stem = f"(?:{words})(?:time)?"
    units = ("s", "secs?|seconds|ssmsec", "ms|msec|milliseconds|[uμ]s|ns|minutes", "hhmmssms|hhmmss|")
    return tuple(re.compile(f"{stem}(?:{unit})") for unit in units)


_NAMES: dict[str, tuple[Column, ...]] = {
    "start": _timed("start|onset|begin"),
    "end": _timed("end|stop|offset"),
    "duration": _timed("duration"),
    "label": ("label", BEHAVIOUR, "code", "annotation", "event"),
    "track": ("track", "tier", "actor", "subject"),
    "observation": (
        "observation id",
        *(
            re.compile(f"{word}(?:id|name)?")
            for word in ("observation", "recording", "video", "session", "file")
        ),
    ),
    "score": ("score", "confidence", "probability"),
}
_DATAVYU = ("column", "ordinal", "onset", "offset")


def _any(role: str) -> re.Pattern[str]:
    names = (column_key(name) if isinstance(name, str) else name.pattern for name in _NAMES[role])
    return re.compile("|".join(names))


HEADERS: list[Sequence[Column]] = [
    _DATAVYU,
    *([_any("start"), _any(end), _any("label")] for end in ("end", "duration")),
]


def fits(table: Table) -> bool:
    return table.has_any(HEADERS)


def read(table: Table, mapping: ColumnMap) -> list[Observation]:
    if not mapping.columns and all(map(table.has, _DATAVYU)):
        return _read_datavyu(table, mapping.unit)
    columns = mapping.columns or {
        role: name for role, names in _NAMES.items() if (name := table.find(*names))
    }
    require(
        "start" in columns, f"{table.source}: the column map needs start, and end or duration for states."
    )
    rows = Rows(table)

    def seconds(role: str) -> np.ndarray:
        return table.seconds(columns[role], mapping.unit_of(table, columns[role]), rows.faults)

    starts = ends = seconds("start")
    if "end" in columns:
        ends = seconds("end")
    elif "duration" in columns:
        ends = (starts + seconds("duration")).round(9)
    is_point = [column_key(kind) == "point" for kind in rows.texts(BORIS_KIND)]
    ends = np.where(is_point, starts, ends)
    by_model = all(map(table.has, MODEL_COLUMNS))
    scored = "score" in columns and (by_model or mapping.columns or _ranks(table, columns["score"]))
    scores = np.nan_to_num(table.numbers(columns["score"], rows.faults), nan=1).tolist() if scored else []

    names, tracks, labels = (rows.texts(columns.get(role)) for role in ("observation", "track", "label"))
    for row, observation, code in rows.sound(names, tracks, labels, starts.tolist(), ends.tolist()):
        observation.by_model = by_model
        if code.end != code.end:  # NaN
            observation.refuse(
                code, "is unpaired: it has no end. Add the end, or repeat the start for a point."
            )
        else:
            observation.add(code._replace(score=scores[row]) if scored else code)
    return list(rows.observations.values())


def render(recordings: Sequence[PreCodes], scheme: Scheme, path: Path) -> bytes:
    rows = [
        (item.name, code.label, code.start, code.end, round(code.score, 6))
        for item in recordings
        for code in item.codes
    ]
    return csv_text(MODEL_COLUMNS, rows).encode()


def _ranks(table: Table, column: str) -> bool:
    """A coder's own `score` is a rating, in words or whole numbers. A model's has fractions."""
    return any((numerals.parse_alone(text) or 0) % 1 > 0 for text in table.categories(column)[0])


def _read_datavyu(table: Table, unit: str | None) -> list[Observation]:
    """A row for each cell, with its codes after the offset. Datavyu counts in whole milliseconds."""
    rows = Rows(table)
    starts, ends = (table.seconds(name, unit or "ms", rows.faults) for name in ("onset", "offset"))
    whole = np.nanmax(np.abs(np.r_[starts, ends] - np.r_[starts, ends].round(3)), initial=0) < 1e-9
    require(unit or whole, f"{table.source}: onset and offset are not whole milliseconds. Give their unit.")
    own = [name for name in table.columns if column_key(name) not in ("file", *_DATAVYU)]
    labels = ["|".join(cells[1:]) for cells in zip(table.lines, *map(table.texts, own), strict=True)]
    files, tracks = rows.texts("file"), rows.texts("column")
    names = (
        files if len({file for file, track in zip(files, tracks, strict=True) if track}) > 1 else rows.texts()
    )
    for _, observation, code in rows.sound(names, tracks, labels, starts.tolist(), ends.tolist()):
        observation.add(as_cell(code))
    return list(rows.observations.values())
