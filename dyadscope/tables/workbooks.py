"""The sheets of a workbook, as rows of text."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from dyadscope.errors import InputError

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """(place, rows) for each sheet."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                place = f"{path}, sheet {name}" if len(book.sheet_names) > 1 else str(path)
                yield place, [[cell if type(cell) is str else _text(cell) for cell in row] for row in rows]
    except CalamineError as error:
        raise InputError(f"{path}: this workbook cannot be read ({error}). Save it again as .xlsx.") from None


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell)
