"""What a report is made of. Tables also print to a terminal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tabulate import tabulate

from dyadscope.metrics.intervals import Estimate

Cell = str | int | float | Estimate | None

SIMULATED = "Simulated data: these results show that the software works, and nothing about children."


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    digits: int = 3

    def cells(self) -> list[list[str]]:
        return [[show(cell, self.digits) for cell in row] for row in self.rows]

    def __str__(self) -> str:
        return f"{self.caption}\n{tabulate(self.cells(), self.columns, disable_numparse=True)}\n"


@dataclass(frozen=True)
class Picture:
    caption: str
    svg: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[str | Table | Picture]  # text is a paragraph


def show(cell: Cell, digits: int = 3) -> str:
    if isinstance(cell, Estimate):
        interval = "" if math.isnan(cell.low) else f" [{cell.low:.{digits}f}, {cell.high:.{digits}f}]"
        return show(cell.value, digits) + interval
    if isinstance(cell, float):
        return "undefined" if math.isnan(cell) else f"{cell:.{digits}f}"
    return "" if cell is None else str(cell)
