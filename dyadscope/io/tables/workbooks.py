"""The sheets of a workbook, as rows of text."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from dyadscope import limits
from dyadscope.errors import InputError
from dyadscope.io.archives import open_archive

SUFFIXES = (".xlsx", ".xlsm", ".xls")
# A workbook is recognised by its first bytes, since some tools give these suffixes to text files.
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SIGNATURES = (_ZIP, _XLS)


def read_sheets(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Yield the name and rows of each sheet. The name is empty if there is only one sheet."""
    limits.require_file(path, limits.WORKBOOK_BYTES)
    try:
        with path.open("rb") as file:
            if file.read(len(_ZIP)) == _ZIP:
                with open_archive(path, limits.WORKBOOK_BYTES):
                    pass  # opening it checks the unpacked size
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            yield name if len(book.sheet_names) > 1 else "", _rows(sheet)
    except CalamineError as error:
        raise InputError(
            f"{path}: this workbook cannot be read ({error}). Save it as .xlsx or CSV."
        ) from None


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
