"""recordings.csv: a row for each coder, and each pass, of each recording."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

from dyadscope.errors import Problems
from dyadscope.sheets import SUBJECT, UNIT, find_columns, seconds
from dyadscope.tables import column_key, read_table

NAME = "recordings.csv"
_OWN_TEXTS = (
    "recording",
    "video",
    "codes",
    "observation",
    "coder",
    "coding_pass",
    "precodes_checked",
    "crop",
    "face",
)
_TEXTS = (*_OWN_TEXTS, "subject", "family", "split")
_TIMES = ("offset", "coded_start", "coded_end", "duration")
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


@dataclass(frozen=True)
class Row:
    place: str
    texts: dict[str, str]  # every column of _TEXTS
    times: dict[str, float]  # those of _TIMES that are filled, in seconds
    covariates: dict[str, str]

    @property
    def precodes_checked(self) -> bool:
        return self.texts["precodes_checked"].lower() in _YES

    def with_subject(self) -> "Row":
        return replace(self, texts=self.texts | {"subject": self.texts["subject"] or self.texts["recording"]})

    def with_names_of(self, first: "Row") -> "Row":
        """A recording's later rows may leave out its subject and its video."""
        return replace(self, texts=self.texts | {key: first.texts[key] for key in ("subject", "video")})

    def unlabelled(self) -> "Row":
        blanks = {"codes": "", "family": "", "split": "", "subject": self.texts["recording"]}
        return replace(self, texts=self.texts | blanks)


def read_sheet(path: Path, problems: Problems) -> dict[str, list[Row]]:
    """Each recording's rows, in the file's order."""
    table = read_table(path, ["recording", SUBJECT, "codes"])
    guarded = [name for names in _GUARDED if not table.find(*names) for name in names]
    columns = find_columns(table, _OWN, guarded, problems)
    if name := table.find(_ONE_WINDOW):
        problems.errors.append(f"{table.source}: write the column {name!r} as coded_start and coded_end.")
    faults: dict[int, str] = {}
    texts = {role: table.texts(columns[role]) if role in columns else [""] * len(table) for role in _TEXTS}
    times = {role: seconds(table, columns[role], faults).tolist() for role in _TIMES if role in columns}
    covariates = {name: table.texts(name) for name in table.columns if name not in columns.values()}
    for index, text in enumerate(texts["precodes_checked"]):
        if text.lower() not in (*_YES, *_NO):
            faults[index] = f"{table.place(index)}: precodes_checked is {text!r}. Write yes or no."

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
