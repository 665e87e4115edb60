"""recordings.csv: a row for each coder, and each pass, of each recording."""

import math
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from dyadscope.behaviour.layouts.sources import SourceColumns, Stated
from dyadscope.errors import Problems
from dyadscope.io.numerals import MISSING
from dyadscope.io.sheets import DYAD, SUBJECT, UNIT, find_columns, seconds
from dyadscope.io.tables import Table, column_key, read_table
from dyadscope.media.source import MAIN_VIDEO, main_name

NAME = "recordings.csv"
_TIMES = ("offset", "coded_start", "coded_end", "duration")


@dataclass(frozen=True)
class Row:
    place: str  # the file and the row, for messages
    times: dict[str, float]  # those of _TIMES that are filled, in seconds
    covariates: dict[str, str]
    sources: dict[str, Stated]
    # The rest are the cells of the columns of these names, or "".
    subject: str
    family: str
    split: str
    recording: str
    video: str
    codes: str
    observation: str
    coder: str
    coding_pass: str
    precodes_checked: str
    crop: str
    face: str

    @property
    def main_file(self) -> str:
        """The file that sets its clock, as typed, or ""."""
        files = {name: one.file for name, one in self.sources.items() if one.file}
        return files.get(main_name(files), "")

    @property
    def is_checked(self) -> bool:
        """Whether a person checked these pre-codes."""
        return self.precodes_checked.lower() in _YES


_TEXTS = [field.name for field in fields(Row) if field.type is str and field.name != "place"]
_OWN_TEXTS = [name for name in _TEXTS if name not in ("subject", "family", "split")]  # sheets.py finds these
_OWN = {role: re.compile(column_key(role)) for role in _OWN_TEXTS} | {
    "coded_start": re.compile(f"(?:coded|window)start{UNIT}?"),
    "coded_end": re.compile(f"(?:coded|window)end{UNIT}?"),
    "duration": re.compile("durations?"),
}
# Taken as a covariate, a misspelling of one of these would change the results and say nothing.
_GUARDED = (
    ("coded_start", "window_start"),
    ("coded_end", "window_end"),
    ("split", "subset"),
    ("offset", "video_offset"),
    ("observation",),
    ("precodes_checked",),
)
_ONE_WINDOW = re.compile(f"cod(?:ed|ing)window{UNIT}?")
_YES, _NO = ("yes", "y", "true", "1"), ("no", "n", "false", "0", "")


def read_sheet(path: Path, problems: Problems) -> tuple[dict[str, list[Row]], SourceColumns]:
    """Read recordings.csv into each recording's rows, in the file's order, and the columns of its sources."""
    # The first header is the one that a message spells out.
    whole = read_table(path, ["recording", "subject", "codes"], ["recording", SUBJECT, "codes"])
    sources = _source_columns(path, whole, problems)
    table = whole.select(
        [at for at, name in enumerate(whole.columns) if name not in sources.headings.values()]
    )
    guarded = [name for names in _GUARDED if not table.find(*names) for name in names]
    columns = find_columns(table, _OWN, guarded, problems)
    if name := table.find(_ONE_WINDOW):
        problems.errors.append(f"{table.source}: write the column {name!r} as coded_start and coded_end.")
    faults: dict[int, str] = {}
    texts = {role: table.texts(columns[role]) if role in columns else [""] * len(table) for role in _TEXTS}
    times = {role: seconds(table, columns[role], faults).tolist() for role in _TIMES if role in columns}
    stated = _stated(whole, sources, texts, faults)
    taken = [
        name for role, name in columns.items() if role != "family" or not DYAD.fullmatch(column_key(name))
    ]
    covariates = {name: table.texts(name) for name in table.columns if name not in taken}
    for index, text in enumerate(texts["precodes_checked"]):
        if text.lower() not in (*_YES, *_NO):
            faults[index] = f"{table.place(index)}: precodes_checked is {text!r}. Write yes or no."

    recordings: dict[str, list[Row]] = {}
    for index in range(len(table)):
        row = Row(
            table.place(index),
            {role: cells[index] for role, cells in times.items() if not math.isnan(cells[index])},
            {name: cells[index] for name, cells in covariates.items() if cells[index]},
            stated[index],
            **{role: cells[index] for role, cells in texts.items()},
        )
        if index in faults or not row.recording:
            problems.errors.append(faults.get(index, f"{row.place}: the recording has no name. Give it one."))
        else:
            recordings.setdefault(row.recording, []).append(row)
    return recordings, sources


def _source_columns(path: Path, table: Table, problems: Problems) -> SourceColumns:
    free = [
        name for name in table.columns if not any(own.fullmatch(column_key(name)) for own in _OWN.values())
    ]
    videos = table.texts("video") if table.has("video") else []
    cells = {name: table.texts(name) for name in free}
    return SourceColumns(path, cells, table.texts("recording"), videos, problems)


def _stated(
    table: Table, columns: SourceColumns, texts: dict[str, list[str]], faults: dict[int, str]
) -> list[dict[str, Stated]]:
    """What each row says of its sources."""
    rows = [
        {MAIN_VIDEO: Stated(video, None, crop or None, face or None)}
        for video, crop, face in zip(texts["video"], texts["crop"], texts["face"], strict=True)
    ]
    for (source, field), heading in columns.headings.items():
        cells: list[Any] = (
            seconds(table, heading, faults).tolist() if field == "offset" else table.texts(heading)
        )
        for stated, cell in zip(rows, cells, strict=True):
            if str(cell).lower() not in MISSING:
                stated[source] = stated.get(source, Stated())._replace(**{field: cell})
    return rows
