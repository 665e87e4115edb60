"""Writing CSV, with text escaped so that a spreadsheet does not run it as a formula."""

import csv
import io
import math
import re
import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dyadscope.io.storage import write_text
from dyadscope.io.tables.arrays import to_arrow

# What a spreadsheet would run as a formula. A plain number such as -1 is not one.
_FORMULA = r"(?='*+(?![-+]\d*\.?\d*\Z)[-+=@\t\n])"
_CELL_START = r"(?:\A|(?<=[;\n]))"  # in much of Europe, a spreadsheet splits the file at semicolons
_BARE, _GUARD = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file atomically."""
    write_text(path, csv_text(columns, rows))


def print_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    sys.stdout.write(csv_text(columns, rows))


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Format rows as CSV. None and NaN become empty cells."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def print_numbers(columns: Sequence[str], blocks: Iterable[tuple[str, Sequence[np.ndarray]]]) -> None:
    """Print millions of rows as CSV. Each block is a name for the first column, and the other columns."""
    print_csv(columns, [])
    for name, numbers in blocks:
        prefix = csv_text([name, ""], []).removesuffix("\n")
        arrays = [
            pc.if_else(pc.is_nan(array), pa.nulls(len(array), array.type), array)
            for array in map(to_arrow, numbers)
        ]
        for batch in pa.Table.from_arrays(arrays, names=columns[1:]).to_batches(1 << 16):
            rows = io.BytesIO()
            pyarrow.csv.write_csv(batch, rows, pyarrow.csv.WriteOptions(include_header=False))
            print(prefix + rows.getvalue().decode()[:-1].replace("\n", f"\n{prefix}"))


@lru_cache(4096)
def guarded(text: str) -> str:
    """Escape formulas with an apostrophe."""
    text = re.sub(r"\r\n?", "\n", text)  # the csv module leaves a lone \r unquoted, which would start a row
    return _BARE.sub("'", text)


def unguarded(text: str) -> str:
    """Undo `guarded`."""
    return _GUARD.sub("", text) if "'" in text else text


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return guarded(value)
    return None if isinstance(value, float | np.floating) and math.isnan(value) else value
