"""Finding a table's header, and loading the rows below it.

Arrow loads every table. It needs rows of equal length and tidy quotes, so a workbook or an irregular text
file is first rewritten that way with the csv module.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from dyadscope import limits
from dyadscope.errors import InputError, require, suggest
from dyadscope.io.spelling import composed
from dyadscope.io.tables import workbooks
from dyadscope.io.tables.arrays import to_mask
from dyadscope.io.tables.table import Column, Table, matching
from dyadscope.io.tables.writing import unguarded
from dyadscope.io.text import UTF_8, decode, encoding_of, read_text

HEAD_BYTES = 1 << 18  # the header must come this early
HEAD_ROWS = 500
_BLANKS = ["\t", "\xa0", *(" " * count for count in range(17))]
_SEPARATORS = ",\t;"

Headers = Sequence[Sequence[Column]]


class NoHeaderError(InputError):
    """No row names the columns that were asked for."""


def read_table(path: Path, *headers: Sequence[Column], keep: Sequence[Column] | None = None) -> Table:
    """Read the table under the first row that names every column of one of `headers`.

    With no `headers`, the file has no header row and its columns are named 1, 2, 3. `keep` limits what
    is loaded from a wide file to those columns and the headers' own.
    """
    first, *others = read_tables(path, *headers, keep=keep)
    if others:
        raise InputError(f"{first.source} and {others[0].source} both hold such a table. Keep one sheet.")
    return first


def read_tables(path: Path, *headers: Sequence[Column], keep: Sequence[Column] | None = None) -> list[Table]:
    """As `read_table`, with a table for each sheet of a workbook that has the header."""
    limits.require_file(path, limits.TABLE_BYTES)
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES + 1)
        require(head.strip(), f"{path} is empty. Save or copy it again.")
        if head.startswith(workbooks.SIGNATURES):
            return _read_workbook(path, headers, keep)
        return [_read_text(path, head, headers, keep)]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path.") from None
    except (csv.Error, UnicodeError, pa.ArrowInvalid) as error:
        raise InputError(f"{path}: not a readable table ({error}). Save it as CSV in UTF-8.") from None


@dataclass(frozen=True)
class _Layout:
    source: str
    separator: str
    preamble: list[list[str]]
    names: list[str]
    skip: int  # rows down to the first row of data
    kept: list[int]


def _read_workbook(path: Path, headers: Headers, keep: Sequence[Column] | None) -> list[Table]:
    tables, seen = [], []
    for sheet, rows in workbooks.read_sheets(path):
        source = f"{path}, sheet {sheet}" if sheet else str(path)
        head = list(islice(rows, HEAD_ROWS))
        seen += head
        if layout := _find_layout(source, {"": head}, headers, keep):
            tables.append(replace(_load_irregular(layout, chain(head, rows)), sheet=composed(sheet.strip())))
    if not tables:
        raise _no_header(path, seen, headers)
    return tables


def _read_text(path: Path, head: bytes, headers: Headers, keep: Sequence[Column] | None) -> Table:
    end = len(head)
    if end > HEAD_BYTES:  # stop at a line's end, and so between characters, which in UTF-16 have two bytes
        end = max(head.rfind(b"\n"), head.rfind(b"\r"), 0)
        end -= end % 2 * (b"\0" in head)
    encoding = encoding_of(head[:end])
    text = decode(head[:end], path, encoding)

    def rows(separator: str) -> Iterator[list[str]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        return islice(reader, HEAD_ROWS)

    splits = {mark: rows(mark) for mark in _SEPARATORS if mark in text or mark == ","}
    layout = _find_layout(str(path), splits, headers, keep)
    if layout is None:
        raise _no_header(path, [row for mark in _SEPARATORS for row in rows(mark)], headers)
    if not any("\n" in cell for row in [*layout.preamble, layout.names] for cell in row):
        with suppress(pa.ArrowInvalid, UnicodeError), path.open(encoding=encoding, newline="") as lines:
            file = pa.OSFile(str(path)) if encoding in UTF_8 else _in_memory(lines)
            if (table := _load_regular(layout, file)) is not None:
                return table
    whole = io.StringIO(read_text(path, limits.TABLE_BYTES), newline="")
    return _load_irregular(layout, _checked_rows(whole, layout))


def _load_regular(layout: _Layout, file: pa.NativeFile) -> Table | None:
    """Load the file as it is. None if a cell spans lines or a space precedes a quote."""
    quoted, last = False, b""
    for block in _blocks(file):
        if b'"' in block:
            quoted = True
            if b' "' in last + block:
                return None
        last = block[-1:]
    lines = sum(block.count(b"\n") for block in _blocks(file)) + (last != b"\n") if quoted else None
    table = _load(layout, file)
    return None if quoted and layout.skip + len(table) != lines else _without_empty_rows(table)


def _blocks(file: pa.NativeFile) -> Iterator[bytes]:
    yield from iter(lambda: file.read(1 << 20), b"")
    file.seek(0)


def _checked_rows(lines: Iterable[str], layout: _Layout) -> Iterator[list[str]]:
    """Split lines into rows, and refuse an unclosed quote, which would swallow the rows after it."""
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    separators_per_row = max(sum(map(bool, layout.names)) - 1, 1)
    number = lines_read = 0
    try:
        for number, row in enumerate(reader, 1):
            if reader.line_num > lines_read + 1 and number > layout.skip:
                for name, cell in zip(layout.names, row, strict=False):
                    require(
                        all(
                            line.count(layout.separator) < separators_per_row
                            for line in cell.splitlines()[1:]
                        ),
                        f"{layout.source}, row {number}: a quote in {name} is not closed. "
                        "Close it, or remove it.",
                    )
            lines_read = reader.line_num
            yield row
    except csv.Error:
        raise InputError(
            f"{layout.source}, row {number + 1}: a cell has over {csv.field_size_limit():,} characters. "
            "Look for a quote that is not closed."
        ) from None


def _in_memory(text: TextIO) -> pa.NativeFile:
    """Copy text as UTF-8 into Arrow's memory. Its threads abort at exit if they still hold Python's."""
    copy = pa.BufferOutputStream()
    while block := text.read(1 << 20):
        copy.write(block.encode())
    return pa.BufferReader(copy.getvalue())


def _find_layout(
    source: str, splits: Mapping[str, Iterable[list[str]]], headers: Headers, keep: Sequence[Column] | None
) -> _Layout | None:
    """Find the header row and the separator. `splits` has the first rows as each separator splits them."""
    if not headers:
        return _headless(source, {mark: list(rows) for mark, rows in splits.items()})
    readers = {mark: iter(rows) for mark, rows in splits.items()}
    above: dict[str, list[list[str]]] = {mark: [] for mark in readers}
    for line in range(HEAD_ROWS):
        for separator, reader in readers.items():
            row = next(reader, [])
            names = [unguarded(name.strip()) for name in row]
            if any(names) and any(all(matching(column, names) for column in header) for header in headers):
                kept = [index for index, name in enumerate(names) if name]
                if keep is not None:
                    wanted = [*keep, *(column for header in headers for column in header)]
                    kept = sorted({index for column in wanted for index in matching(column, names)})
                return _Layout(source, separator, above[separator], names, line + 1, kept)
            above[separator].append(names)
    return None


def _headless(source: str, splits: dict[str, list[list[str]]]) -> _Layout | None:
    """Find the separator of a table with no header. Commas come last, since they may be decimal marks."""
    for separator in sorted(splits, key=lambda mark: mark == ","):
        widths = [len(row) for row in splits[separator] if any(row)]
        if widths and np.median(widths) > 1:
            names = [str(index + 1) for index in range(max(widths))]
            return _Layout(source, separator, [], names, 0, list(range(len(names))))
    return None


def _no_header(path: Path, rows: list[list[str]], headers: Headers) -> NoHeaderError:
    if not headers or not any(map(any, rows)):
        return NoHeaderError(f"{path} holds no table. Check that it is the right file.")
    names, header = max(
        ((row, header) for row in rows if any(row) for header in headers),
        key=lambda pair: (sum(bool(matching(column, pair[0])) for column in pair[1]), len(pair[0])),
    )
    missing = [getattr(column, "pattern", column) for column in header if not matching(column, names)]
    hint = suggest(str(missing[0]), [name.strip()[:40] for name in names[:30] if name.strip()])
    return NoHeaderError(f"{path}: the header has no column {' or '.join(map(repr, missing))}. {hint}")


def _load_irregular(layout: _Layout, rows: Iterable[list[str]]) -> Table:
    """Load rows of any length. Short rows are padded, and cells past the header's last must be empty."""
    width, even = len(layout.names), io.StringIO(newline="")
    writer = csv.writer(even, delimiter=layout.separator or ",")
    for line, row in enumerate(islice(rows, layout.skip, None), layout.skip + 1):
        if len(row) != width:
            require(
                not "".join(row[width:]).strip(),
                f"{layout.source}, row {line}: there are more cells than the header has columns. "
                f"Put quotes around any value that holds {layout.separator!r}.",
            )
            row += [""] * (width - len(row))
        writer.writerow([row[index] for index in layout.kept])
    even.write("\n")  # Arrow refuses an empty file
    even.seek(0)
    names = [layout.names[index] for index in layout.kept]
    narrow = replace(layout, names=names, kept=list(range(len(names))), skip=0)
    table = _without_empty_rows(_load(narrow, _in_memory(even), multiline=True))
    return replace(table, lines=table.lines + layout.skip)


def _load(layout: _Layout, file: pa.NativeFile, multiline: bool = False) -> Table:
    numbers = [str(index) for index in range(len(layout.names))]
    separator = layout.separator or ","
    cells = pyarrow.csv.read_csv(
        file,
        pyarrow.csv.ReadOptions(
            skip_rows=layout.skip, column_names=numbers, use_threads=file.size() > HEAD_BYTES
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=multiline, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(numbers, pa.string()),
            include_columns=[numbers[index] for index in layout.kept],
            null_values=_BLANKS,
            strings_can_be_null=True,
        ),
    ).columns
    lines = np.arange(len(cells[0])) + layout.skip + 1
    names = [layout.names[index] for index in layout.kept]
    return Table(layout.source, names, cells, lines, layout.preamble, layout.separator)


def _without_empty_rows(table: Table) -> Table:
    if not all(column.null_count for column in table.cells):
        return table
    return table.where(np.logical_or.reduce([to_mask(column.is_valid()) for column in table.cells]))
