"""A table whose cells stay text until a column is asked for as numbers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dyadscope.errors import InputError, suggest
from dyadscope.io import numerals
from dyadscope.io.spelling import composed
from dyadscope.io.tables.arrays import to_arrow, to_mask, to_numpy
from dyadscope.io.tables.writing import unguarded

# A name, or a pattern for the whole of a name's `column_key`.
Column = str | re.Pattern[str]

SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}
_EVIDENCE_ROWS = 1000  # of each column, to learn the decimal mark from


@lru_cache(4096)
def column_key(name: str) -> str:
    """Normalise a column's name for matching: `Time (s)` and `time_s` both give `times`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def matching(column: Column, names: Sequence[str]) -> list[int]:
    """The positions of the names that match `column`."""
    if isinstance(column, str):
        key = column_key(column) or column
        return [index for index, name in enumerate(names) if (column_key(name) or name) == key]
    return [index for index, name in enumerate(names) if column.fullmatch(column_key(name))]


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    columns: list[str]  # as the file spells them
    cells: list[pa.ChunkedArray]  # text, with null for empty
    lines: np.ndarray  # the number of each row in the file
    preamble: list[list[str]] = field(default_factory=list)  # the rows above the header
    separator: str = ","  # empty in a workbook, whose numbers do not depend on the language
    sheet: str = ""  # its name, in a workbook that has several

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.source}, row {self.lines[row]}"

    def has(self, column: Column) -> bool:
        return bool(matching(column, self.columns))

    def has_any(self, headers: Sequence[Sequence[Column]]) -> bool:
        return any(all(map(self.has, header)) for header in headers)

    def find(self, *columns: Column) -> str | None:
        """The file's name for the first of `columns` that it has."""
        return next((self.columns[at] for column in columns for at in matching(column, self.columns)), None)

    def stated(self, name: str) -> str:
        """The value beside `name` in the rows above the header, or empty."""
        return next((row[1] for row in self.preamble if len(row) > 1 and matching(name, row[:1])), "")

    def select(self, columns: Sequence[int]) -> "Table":
        """The columns at these positions."""
        names = [self.columns[at] for at in columns]
        return replace(self, columns=names, cells=[self.cells[at] for at in columns])

    def where(self, keep: np.ndarray) -> "Table":
        """The rows for which `keep` is true."""
        if keep.all():
            return self
        mask = to_arrow(keep)
        return replace(self, cells=[cells.filter(mask) for cells in self.cells], lines=self.lines[keep])

    def take(self, rows: np.ndarray) -> "Table":
        """Select rows by position."""
        first, last = (int(rows.min()), int(rows.max())) if len(rows) else (0, 0)
        indices = to_arrow(rows - first)  # within a slice, since Arrow first joins all of a column's chunks
        cells = [column[first : last + 1].take(indices) for column in self.cells]
        return replace(self, cells=cells, lines=self.lines[rows])

    def filled(self, column: Column) -> np.ndarray:
        return to_mask(self._cells(column).is_valid())

    def categories(self, column: Column) -> tuple[list[str], np.ndarray]:
        """The distinct texts in order of appearance, and for each row the index of its own."""
        if not len(self):
            return [], np.empty(0, np.int32)
        encoded = self._cells(column).dictionary_encode("encode").combine_chunks()
        seen: dict[str, int] = {}
        texts = map(_as_typed, encoded.dictionary.to_pylist())
        merged = np.array([seen.setdefault(text, len(seen)) for text in texts], dtype=np.int32)
        return list(seen), merged[to_numpy(encoded.indices)]

    def count_distinct(self, column: Column) -> int:
        """Count a column's distinct cells, without decoding them."""
        return len(self._cells(column).unique())

    def texts(self, column: Column) -> list[str]:
        """Each cell as typed, without the spaces around it."""
        names, indices = self.categories(column)
        return np.array(names, dtype=object)[indices].tolist()

    def cell(self, column: Column, row: int) -> str:
        return _as_typed(self._cells(column)[row].as_py())

    def numbers(self, column: Column, faults: dict[int, str] | None = None) -> np.ndarray:
        """Floats, with NaN for an empty cell. A bad cell is an InputError, or goes by row into `faults`."""
        return self._numbers(column, None, faults)

    def seconds(self, column: Column, unit: str | None, faults: dict[int, str] | None = None) -> np.ndarray:
        """Times, given as numbers of `unit` or as h:mm:ss.fff. With no unit, a bare number is refused."""
        return self._numbers(column, unit or "", faults)

    def _numbers(self, column: Column, unit: str | None, faults: dict[int, str] | None) -> np.ndarray:
        cells, name = self._cells(column), self.find(column)
        per_second = 1 / SECONDS_IN[unit] if unit else 1.0
        per_second = round(per_second) if per_second > 1 else per_second
        mark = self._decimal_mark(cells, name, whole=per_second > 1)
        if unit != "" and (plain := _plain_numbers(cells, mark)) is not None:
            return plain / per_second

        def read(text: str) -> float | None:
            number = numerals.parse(text, mark)
            if number is None:
                return None if unit is None else numerals.parse_clock(text)
            if unit == "" and not math.isnan(number):
                raise InputError(
                    f"{self.source}: nothing says which unit {name} is in. Give the unit, such as s or ms."
                )
            return number / per_second

        texts, indices = self.categories(column)
        parsed = [read(text) for text in texts]
        example = f"a number such as 12{mark}5" + ("" if unit is None else ", or a time such as 0:01:30.5")
        for row in np.flatnonzero(
            np.array([number is None for number in parsed], dtype=bool)[indices]
        ).tolist():
            message = f"{self.place(row)}: {name} is {texts[indices[row]][:80]!r}. Write {example}."
            if faults is None:
                raise InputError(message)
            faults.setdefault(row, message)
        return np.array(parsed, dtype=float)[indices]

    def _decimal_mark(self, cells: pa.ChunkedArray, name: str | None, whole: bool) -> str:
        """Infer a column's decimal mark: from its own cells, else other columns, else the separator.

        `whole` says that the numbers are likely to be whole, as milliseconds are.
        """
        if mark := numerals.proven_mark(_first_cells(cells)):
            return mark
        may_group = self.separator == ";" or (self.separator == "\t" and whole)  # with points, as in 1.003
        for sign in ",." if may_group or self._has_only_decimal_commas else ",":
            marked = pc.match_substring(cells, sign)
            examples = cells.filter(marked).unique().to_pylist()
            if all(numerals.parse(example, sign) is None for example in examples):
                continue
            others = chain.from_iterable(map(_first_cells, self.cells)) if sign == "," or may_group else ()
            if mark := numerals.proven_mark(chain(examples, others)):
                return mark
            if self.separator == ";" and not whole:
                return sign
            place = self.place(marked.to_pylist().index(True))
            raise InputError(
                f"{place}: {name} is {examples[0]!r}, where {sign!r} could mark decimals or thousands. "
                "Save the numbers with a decimal point and no thousands separator."
            )
        return "."

    @cached_property
    def _has_only_decimal_commas(self) -> bool:
        """Whether a column of numbers in a text file has decimal commas, and none has decimal points."""
        marks = {
            mark
            for texts in map(_first_cells, self.cells if self.separator else ())
            if (mark := numerals.proven_mark(texts))
            and all(numerals.parse(text, mark) is not None for text in texts)
        }
        return marks == {","}

    def _cells(self, column: Column) -> pa.ChunkedArray:
        found = matching(column, self.columns)
        found = [index for index in found if self.columns[index] == column] or found
        if not found:
            name = column if isinstance(column, str) else column.pattern
            raise InputError(f"{self.source}: there is no column {name!r}. {suggest(name, self.columns)}")
        if not all(self.cells[index].equals(self.cells[found[0]]) for index in found[1:]):
            raise InputError(f"{self.source}: two columns are named {self.columns[found[0]]!r}. Rename one.")
        return self.cells[found[0]]


def _as_typed(cell: str | None) -> str:
    return unguarded(composed((cell or "").strip()))


def _first_cells(cells: pa.ChunkedArray) -> list[str]:
    return [cell for cell in cells.slice(0, _EVIDENCE_ROWS).unique().to_pylist() if cell]


def _plain_numbers(cells: pa.ChunkedArray, mark: str) -> np.ndarray | None:
    """Convert a whole column at once, or return None if a cell is not a plain, finite number."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        numbers = pc.cast(pc.ascii_trim_whitespace(cells), pa.float64())
    except pa.ArrowInvalid:
        return None
    values = np.full(len(cells), np.nan)
    values[to_mask(cells.is_valid()) if cells.null_count else ...] = to_numpy(numbers.drop_null())
    return None if np.isinf(values).any() else values
