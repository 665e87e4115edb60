"""recordings.csv: a row for each coder of each recording."""

import difflib
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

from dyadscope.errors import Problems
from dyadscope.tables import Table, column_key, read_table

NAME = "recordings.csv"
_TEXTS = ("recording", "subject", "video", "codes", "observation", "coder", "family", "split", "crop", "face")
_TIMES = ("offset", "coded_start", "coded_end", "duration")
_OTHER_NAMES = {
    "split": "subset",
    "coded_start": "window_start",
    "coded_end": "window_end",
    "offset": "video_offset",
}
# Taken as a covariate, a misspelling of one of these would change the results and say nothing.
_OPTIONAL = ("family", "split", "offset", "coded_start", "coded_end", "coded_window", "observation")
_QUALIFIER = re.compile("(?<=.)(?:id|name|number|no|nr|code|time|secs?|seconds|ms|milliseconds|frames)$")


@dataclass(frozen=True)
class Row:
    place: str
    texts: dict[str, str]  # every column of _TEXTS
    times: dict[str, float]  # those of _TIMES that are filled, in seconds
    covariates: dict[str, str]

    def with_subject(self) -> "Row":
        return replace(self, texts=self.texts | {"subject": self.texts["subject"] or self.texts["recording"]})

    def unlabelled(self) -> "Row":
        blanks = {"codes": "", "family": "", "split": "", "subject": self.texts["recording"]}
        return replace(self, texts=self.texts | blanks)


def read_sheet(path: Path, problems: Problems) -> dict[str, list[Row]]:
    """Each recording's rows, in the file's order."""
    table = read_table(path, ["recording", "subject", "codes"])
    columns = {role: name for role in (*_TEXTS, *_TIMES) if (name := _find(table, role))}
    faults: dict[int, str] = {}
    texts = {role: table.texts(columns[role]) if role in columns else [""] * len(table) for role in _TEXTS}
    times = {role: table.seconds(columns[role], "s", faults).tolist() for role in _TIMES if role in columns}
    covariates = {name: table.texts(name) for name in table.columns if name not in columns.values()}
    missing = {
        column_key(name): role
        for role in _OPTIONAL
        for name in (role, _OTHER_NAMES.get(role, role))
        if role not in columns
    }
    for name in covariates:
        for key in difflib.get_close_matches(_QUALIFIER.sub("", column_key(name)), missing, n=1, cutoff=0.82):
            meant = missing[key].replace("coded_window", "coded_start and coded_end")
            problems.errors.append(
                f"{table.source}: is the column {name!r} meant as {meant}? "
                "Name it so, with any times in seconds, or unlike it."
            )

    recordings: dict[str, list[Row]] = {}
    for index in range(len(table)):
        row = Row(
            table.place(index),
            {role: cells[index] for role, cells in texts.items()},
            {role: cells[index] for role, cells in times.items() if not math.isnan(cells[index])},
            {name: cells[index] for name, cells in covariates.items() if cells[index]},
        )
        if index in faults or not row.texts["recording"]:
            problems.errors.append(faults.get(index, f"{row.place}: the recording has no name. Give it one."))
        else:
            recordings.setdefault(row.texts["recording"], []).append(row)
    return recordings


def _find(table: Table, role: str) -> str | None:
    names = [role, _OTHER_NAMES.get(role, role)]
    return table.find(*names, *(f"{name}_s" for name in names if role in _TIMES))
