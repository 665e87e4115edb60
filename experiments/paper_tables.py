"""The tables of a paper: means with their spread, written as Markdown, CSV and LaTeX."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from tabulate import tabulate

from dyadscope.io.outputs import Outputs
from dyadscope.io.tables import csv_text
from dyadscope.runs import Run

_LATEX = str.maketrans(
    {sign: rf"\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # which would extend the \\ of the row before
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$"}
)


class Spread(NamedTuple):
    mean: float
    sd: float
    n: int

    @classmethod
    def of(cls, values: Sequence[float | None]) -> Self:
        """Summarize the values that are defined."""
        defined = [value for value in values if value is not None and not math.isnan(value)]
        mean = float(np.mean(defined)) if defined else math.nan
        return cls(mean, float(np.std(defined, ddof=1)) if len(defined) > 1 else math.nan, len(defined))

    def text(self, digits: int) -> str:
        if not self.n:
            return "undefined"
        return f"{self.mean:.{digits}f}" + (f" ± {self.sd:.{digits}f}" if self.n > 1 else "")


@dataclass(frozen=True)
class PaperTable:
    name: str
    caption: str
    columns: Sequence[str]
    rows: Mapping[tuple[str, str], Sequence[Spread]]  # by subject and model
    subject: str  # what the first column holds
    digits: int = 3


GridRun = tuple[Mapping[str, Any], Run]  # a point of the grid, and its finished run


class PaperTables(Protocol):
    def options_for(self, point: Mapping[str, Any]) -> list[str]:
        """Further training options for one point of the grid."""

    def tables(self, runs: Sequence[GridRun]) -> tuple[list[PaperTable], list[str]]:
        """Build the tables, and the notes that go with them."""


def write_tables(folder: Path, tables: Sequence[PaperTable], notes: Sequence[str]) -> str:
    """Write tables.md, .csv and .tex, and return the Markdown. The `notes` go into each."""
    markdown = "".join(f"{_markdown(note)}\n\n" for note in notes) + "\n".join(
        f"**{_markdown(table.name)}.** {_markdown(table.caption)}\n\n{_grid(table, 'github')}\n"
        for table in tables
    )
    floats = (
        f"\\begin{{table}}\n\\centering\n\\caption{{{_latex(' '.join([table.caption, *notes]))}}}\n"
        f"{_grid(table, 'latex_raw')}\n\\end{{table}}\n"
        for table in tables
    )
    sheet = csv_text(
        ["table", tables[0].subject, "model", "figure", "mean", "sd", "n", "note"],
        (
            [table.name, *row, column, *spread, " ".join(notes)]
            for table in tables
            for row, spreads in table.rows.items()
            for column, spread in zip(table.columns, spreads, strict=True)
        ),
    )
    texts = {"tables.md": markdown, "tables.tex": "\n".join(floats), "tables.csv": sheet}
    Outputs(folder).write({folder / name: text.encode() for name, text in texts.items()})
    return markdown


def _grid(table: PaperTable, style: str) -> str:
    escape = _markdown if style == "github" else _latex
    rows = [
        [*map(escape, row), *(escape(spread.text(table.digits)) for spread in spreads)]
        for row, spreads in table.rows.items()
    ]
    return tabulate(
        rows, [*map(escape, [table.subject, "model", *table.columns])], style, disable_numparse=True
    )


def _markdown(text: str) -> str:
    # An underscore within a word is plain text.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
