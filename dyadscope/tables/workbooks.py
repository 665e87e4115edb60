"""The sheets of a workbook, as rows of text."""

import datetime
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from dyadscope.archives import open_archive
from dyadscope.errors import InputError, require

SUFFIXES = (".xlsx", ".xlsm", ".xls")
MAX_BYTES = 2 << 30  # unpacked
MAX_CELLS = 110_000_000  # in the rectangle around a sheet's cells: Excel's last row, at Pro Lab's width


def read_sheets(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """(place, rows) for each sheet."""
    if path.suffix.lower() != ".xls":
        with open_archive(path, MAX_BYTES) as archive:
            fits = all(_extent(archive, name) <= MAX_CELLS for name in archive.namelist())
        require(fits, f"{path}: a sheet spans over {MAX_CELLS:,} cells. Delete stray cells, or export text.")
    try:
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                place = f"{path}, sheet {name}" if len(book.sheet_names) > 1 else str(path)
                yield place, _rows(book.get_sheet_by_name(name, load_merged_cells=False))
    except CalamineError as error:
        raise InputError(f"{path}: this workbook cannot be read ({error}). Save it again as .xlsx.") from None


def _extent(archive: zipfile.ZipFile, name: str) -> int:
    """Rows × columns to the farthest cell. The reader sets memory aside for all of them, filled or not."""
    rows = columns = 0
    with archive.open(name) as file:
        while block := file.read(1 << 22) + file.readline(64):
            letters = set(re.findall(rb""" r=["']([A-Za-z]{1,9})\d""", block))
            numbers = set(re.findall(rb""" r=["'][A-Za-z]*(\d{1,18})""", block))
            rows = max([rows, *map(int, numbers)])
            columns = max(
                [
                    columns,
                    *(sum((code & 31) * 26**at for at, code in enumerate(word[::-1])) for word in letters),
                ]
            )
    return rows * columns


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    for row in sheet.iter_rows() if sheet.height else ():
        yield [cell if type(cell) is str else _text(cell) for cell in row]


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell)
