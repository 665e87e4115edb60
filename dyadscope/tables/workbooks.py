"""The sheets of a workbook, as rows of text."""

import datetime
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from dyadscope import limits
from dyadscope.archives import open_archive, read_entry
from dyadscope.errors import InputError, require

SUFFIXES = (".xlsx", ".xlsm", ".xls")
# The content decides, since tools also give these suffixes to text.
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SIGNATURES = (_ZIP, _XLS)
_REFERENCE = rb"""r\s*=\s*["']"""
_SHARED = re.compile(rb"""["']s["'](?:[^<>]*+>\s*+<v>(\d{1,9})<)?""")


def read_sheets(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """(name, rows) for each sheet. An only sheet has no name."""
    limits.require_file(path, limits.WORKBOOK_BYTES)
    try:
        with path.open("rb") as file:
            if file.read(len(_ZIP)) == _ZIP:
                with open_archive(path, limits.WORKBOOK_BYTES) as archive:
                    _require_bounded(archive, path)
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            yield name if len(book.sheet_names) > 1 else "", _rows(sheet)
    except CalamineError as error:
        raise InputError(f"{path}: this workbook cannot be read ({error}). Save it again as .xlsx.") from None


def _require_bounded(archive: zipfile.ZipFile, path: Path) -> None:
    """The reader sets memory aside for each cell up to the farthest, and copies a shared text to each use."""
    names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
    require(
        "xl/workbook.xml" in names and not names.keys() & {"xl/workbook.bin", "content.xml"},
        f"{path} is not an Excel workbook. Save it as .xlsx or CSV.",
    )
    shared = read_entry(archive, name) if (name := names.get("xl/sharedstrings.xml")) else b""
    sizes = list(map(len, re.split(rb"</(?:\w+:)?si>", shared)))
    longest, written_out = max(sizes), 0
    stated = re.search(rb"""uniqueCount\s*=\s*["'](\d{1,30})""", shared)
    if stated and int(stated[1]) > limits.SHEET_CELLS:
        raise zipfile.BadZipFile("it miscounts its texts")
    for name in archive.namelist():
        rows, columns, block = 0, 0, b""
        with archive.open(name) as file:
            while more := file.read(1 << 22):
                block = block[-64:] + more  # a reference may lie across two reads
                letters = set(re.findall(_REFERENCE + rb"([A-Za-z]{1,9})\d", block))
                rows = max([rows, *map(int, set(re.findall(_REFERENCE + rb"[A-Za-z]*(\d{1,18})", block)))])
                columns = max([columns, *map(_column_number, letters)])
                for index, uses in Counter(_SHARED.findall(block)).items():
                    written_out += uses * (
                        sizes[int(index)] if index and int(index) < len(sizes) else longest
                    )
        limits.require_dense(rows * columns, archive.getinfo(name).file_size, path)
        require(
            rows * columns <= limits.SHEET_CELLS,
            f"{path}: a sheet spans over {limits.SHEET_CELLS:,} cells. Delete stray cells, or export text.",
        )
    limits.require_size(written_out, limits.WORKBOOK_BYTES, f"{path}, with its repeated texts written out,")


def _column_number(letters: bytes) -> int:
    return sum((code & 31) * 26**at for at, code in enumerate(letters[::-1]))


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
