"""ELAN's text exports: the one with a column for each tier, and pre-codes in either kind."""

import math
import re
from collections.abc import Sequence

from dyadscope.codes.elan import CONFIDENCE_OF
from dyadscope.codes.grouping import Groups
from dyadscope.codes.observations import Observation
from dyadscope.codes.rows import Rows
from dyadscope.io.tables import Column, ColumnMap, Table

_TIME = re.compile(r"(begin time|end time|duration)\s*-\s*(\S+)", re.IGNORECASE)
_FILES = ("File", "File Path")
_CONFIDENCE = re.compile(r"[01](?:[.,]\d{1,3})?")
HEADERS: list[Sequence[Column]] = [
    [re.compile(f"{word}(?:hhmmssms|ssmsec|msec)") for word in ("begintime", "(?:endtime|duration)")]
]


def fits(table: Table) -> bool:
    """Whether the times come first. The export with a row for each annotation starts with the tier."""
    first = next((name for name in table.columns if name not in _FILES), "")
    times = _times(table)
    return bool(_TIME.fullmatch(first)) and "begin time" in times and len(times) > 1 and not table.has("Tier")


def _times(table: Table) -> dict[str, str]:
    """The column for each time that is given in seconds, milliseconds or as a clock, and not in frames."""
    matches = filter(None, map(_TIME.fullmatch, table.columns))
    return {one[1].lower(): one[0] for one in matches if one[2].lower() in ("hh:mm:ss.ms", "ss.msec", "msec")}


def read(table: Table, mapping: ColumnMap) -> list[Observation]:
    rows = Rows(table)
    times = {
        role: table.seconds(name, mapping.unit_of(table, name), rows.faults)
        for role, name in _times(table).items()
    }
    starts = times["begin time"]
    ends = times["end time"] if "end time" in times else (starts + times["duration"]).round(9)
    tiers = {
        name: table.texts(name) for name in table.columns if not _TIME.fullmatch(name) and name not in _FILES
    }
    blank = rows.texts()
    filled = [
        [(tier, values[row]) for tier, values in tiers.items() if values[row] or len(tiers) == 1]
        for row in range(len(table))
    ]
    first = [cells[0] if cells else ("", "") for cells in filled]
    groups = Groups(rows.texts(*_FILES), [tier for tier, _ in first], blank, blank)
    labels = [label for _, label in first]
    for row, observation, code in rows.valid_events(groups, labels, starts.tolist(), ends.tolist()):
        if not filled[row]:
            observation.refuse(code, "has no value, so its tier is not known. Name the .eaf file instead.")
        elif math.isnan(code.end):
            observation.refuse(code, "is unpaired: it has no end. Add the end.")
        else:
            for tier, label in filled[row]:
                observation.add(code._replace(track=tier, label=label))
    for observation in rows.observations.values():
        take_confidences(observation)
    return list(rows.observations.values())


def take_confidences(observation: Observation) -> None:
    """Where an export has the model's confidence tiers, give their values to the annotations above them."""
    scores = {
        (code.track.removeprefix(CONFIDENCE_OF), code.start, code.end): float(code.label.replace(",", "."))
        for code in observation.codes
        if code.track.startswith(CONFIDENCE_OF) and _CONFIDENCE.fullmatch(code.label)
    }
    if not any(code.label == code.track and (code.track, *code[2:4]) in scores for code in observation.codes):
        return
    observation.by_model = True
    codes = [code for code in observation.codes if not code.track.startswith(CONFIDENCE_OF)]
    observation.codes = [
        code._replace(end=code.start if round(code.end - code.start, 4) == 0.001 else code.end).scored(
            scores.get((code.track, code.start, code.end))
        )
        for code in codes
    ]
