"""What a report is made of. Tables also print to a terminal."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate

from dyadscope.metrics.intervals import MIN_PEOPLE, Estimate

Cell = str | int | float | Estimate | None

INTERVALS = f"Brackets hold 95 % intervals over people. Fewer than {MIN_PEOPLE} people give none."
SIMULATED = "Simulated data: these results show that the software works, and nothing about children."

# What XML cannot hold, a terminal would obey, or would reverse the text around it.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class ReportTable:
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    digits: int = 3

    def cells(self) -> list[list[str]]:
        return [[show(cell, self.digits) for cell in row] for row in self.rows]

    def __str__(self) -> str:
        grid = tabulate(self.cells(), list(map(show, self.columns)), disable_numparse=True)
        return f"{show(self.caption)}\n{grid}\n"


@dataclass(frozen=True)
class Picture:
    caption: str
    svg: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | ReportTable | Picture]  # text is a paragraph


def show(cell: Cell, digits: int = 3) -> str:
    if isinstance(cell, Estimate):
        interval = "" if math.isnan(cell.low) else f" [{cell.low:.{digits}f}, {cell.high:.{digits}f}]"
        return show(cell.value, digits) + interval
    if isinstance(cell, float):
        return "undefined" if math.isnan(cell) else f"{cell:.{digits}f}"
    return "" if cell is None else _CONTROLS.sub(" ", str(cell))
