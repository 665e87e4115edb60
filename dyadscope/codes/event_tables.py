"""Tables with a row for each event: BORIS's aggregated export, ELAN's, and any CSV."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dyadscope.codes import datavyu, tiers
from dyadscope.codes.elan import CONFIDENCE_OF
from dyadscope.codes.exports import BEHAVIOUR, BORIS_KIND, is_boris
from dyadscope.codes.grouping import group_rows
from dyadscope.codes.observations import Observation
from dyadscope.codes.precodes import CodingScheme, PreCodes
from dyadscope.codes.rows import Rows
from dyadscope.codes.stamps import Stamp
from dyadscope.errors import require
from dyadscope.io import numerals
from dyadscope.io.tables import Column, ColumnMap, Table, column_key, csv_text

ROLES = ("start", "end", "duration", "label", "track", "observation", "subject", "coder", "score")
MODEL_COLUMNS = ("recording", "label", "start_s", "end_s", "score")


def _timed(words: str) -> tuple[Column, ...]:
    """Patterns for a time column, those with a unit first, so that `Start (s)` beats `Start time`."""
    stem = f"(?:{words})(?:time)?"
    units = ("s", "secs?|seconds|ssmsec", "ms|msec|milliseconds|[uμ]s|ns|minutes", "hhmmssms|hhmmss|")
    return tuple(re.compile(f"{stem}(?:{unit})") for unit in units)


_NAMES: dict[str, tuple[Column, ...]] = {
    "start": _timed("start|onset|begin"),
    "end": _timed("end|stop|offset"),
    "duration": _timed("duration"),
    "label": ("label", BEHAVIOUR, "code", "annotation", "event"),
    "score": ("score", "confidence", "probability"),
}
_BORIS: dict[str, tuple[Column, ...]] = {
    "label": (BEHAVIOUR,),
    "track": ("Subject",),
    "observation": ("Observation id",),
    "score": (),
}


def _any(role: str) -> re.Pattern[str]:
    names = (column_key(name) if isinstance(name, str) else name.pattern for name in _NAMES[role])
    return re.compile("|".join(names))


HEADERS: list[Sequence[Column]] = [[_any("start"), _any(end), _any("label")] for end in ("end", "duration")]


def fits(table: Table) -> bool:
    return table.has_any(HEADERS)


def read(table: Table, mapping: ColumnMap) -> list[Observation]:
    columns = mapping.columns or _columns(table)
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
    by_model = holds_precodes(table)
    scored = "score" in columns and (by_model or mapping.columns or _has_fractions(table, columns["score"]))
    confidence = columns["score"] if scored else _datavyu_confidence(table, columns.get("label", ""))
    scores = table.numbers(confidence, rows.faults).tolist() if confidence else []
    by_model |= bool(confidence) and not scored

    labels, spans = rows.texts(columns.get("label")), (starts.tolist(), ends.tolist())
    groups = group_rows(table, columns, labels, *spans, is_mapped=bool(mapping.columns))
    for row, observation, code in rows.valid_events(groups, labels, *spans):
        observation.by_model |= by_model
        if code.track.startswith(CONFIDENCE_OF) and not observation.stamp:
            cells = (column[row].as_py() or "" for column in table.cells)
            observation.stamp = next(filter(Stamp.parse, cells), "")
        if math.isnan(code.end):
            observation.refuse(
                code, "is unpaired: it has no end. Add the end, or repeat the start for a point."
            )
        elif scores and not math.isnan(scores[row]):
            observation.add(code._replace(score=scores[row], from_model=by_model))
        else:
            observation.add(code)
    for observation in rows.observations.values():
        tiers.take_confidences(observation)
    return list(rows.observations.values())


def holds_precodes(table: Table) -> bool:
    """Whether it has the header that `predict` writes, and no coder's ratings, such as 2 or 3, as scores."""
    if not all(map(table.has, MODEL_COLUMNS)):
        return False
    scores = [numerals.parse_alone(text) or 0 for text in table.categories("score")[0]]
    return _has_fractions(table, "score") or not any(score > 1 for score in scores)


def _columns(table: Table) -> dict[str, str]:
    names = _NAMES | _BORIS if is_boris(table) and table.has(BEHAVIOUR) else _NAMES
    if table.has_any(tiers.HEADERS):  # ELAN's tier stands for its participant, as in the .eaf
        names = names | {"track": ("Tier",)}
    return {role: name for role, choices in names.items() if (name := table.find(*choices))}


def _datavyu_confidence(table: Table, label: str) -> str | None:
    """The confidence in Datavyu's export, where `look.behaviour` has `look.model_confidence`."""
    return table.find(column_key(label).removesuffix("behaviour") + datavyu.CONFIDENCE)


def render(recordings: Sequence[PreCodes], scheme: CodingScheme, path: Path) -> bytes:
    rows = [
        (item.name, code.label, code.start, code.end, round(code.score, 6))
        for item in recordings
        for code in item.codes
    ]
    return csv_text(MODEL_COLUMNS, rows).encode()


def _has_fractions(table: Table, column: str) -> bool:
    """Whether a score column has fractions, as a model's does and a coder's ratings do not."""
    return any((numerals.parse_alone(text) or 0) % 1 > 0 for text in table.categories(column)[0])
