"""Reading a gaze table's columns as coordinates, times and labels."""

from collections.abc import Callable

import numpy as np

from dyadscope.errors import InputError
from dyadscope.io.spelling import label_key, name_key
from dyadscope.io.tables import Column, Table

FARTHEST = 1e9  # pixels, or any other unit
LONGEST = 200  # characters of a label
LATEST_S = 1e11  # room for a clock that counts from the year 1


def coordinates(table: Table, column: Column) -> np.ndarray:
    return _bounded(table, column, table.numbers(column), FARTHEST)


def times(table: Table, column: Column, unit: str | None) -> np.ndarray:
    """Read a column of times, in seconds."""
    return _bounded(table, column, table.seconds(column, unit), LATEST_S)


def labels(
    table: Table, column: Column, fold: Callable[[str], str] = name_key
) -> tuple[list[str], np.ndarray]:
    """Encode a column of labels as indices.

    The labels that differ under `fold`, each as it is first spelt, and for each row the index of its own.
    An absent column reads as an empty one.
    """
    if not table.has(column):
        return [""], np.zeros(len(table), np.int32)
    texts, indices = table.categories(column)
    firsts: dict[str, tuple[int, str]] = {}
    merged = [firsts.setdefault(fold(text), (len(firsts), text))[0] for text in texts]
    too_long = np.array([len(text) > LONGEST for text in texts], dtype=bool)[indices]
    refuse_rows(table, column, too_long, f"Shorten it to {LONGEST} characters.")
    return [text for _, text in firsts.values()], np.array(merged, np.int32)[indices]


def rows_that_say(table: Table, column: Column, *words: str) -> np.ndarray:
    """Whether each cell is one of `words`, which are in lower case and without spaces."""
    texts, indices = table.categories(column)
    said = [label_key(text).replace(" ", "").replace("_", "") in words for text in texts]
    return np.array(said, dtype=bool)[indices]


def refuse_rows(table: Table, column: Column, wrong: np.ndarray, remedy: str) -> None:
    """Raise an InputError for the first row that is `wrong`, if any."""
    if wrong.any():
        row = int(wrong.argmax())
        cell = f"{table.cell(column, row)[:80]!r}" if table.cell(column, row) else "empty"
        raise InputError(f"{table.place(row)}: {table.find(column)} is {cell}. {remedy}")


def _bounded(table: Table, column: Column, values: np.ndarray, limit: float) -> np.ndarray:
    refuse_rows(table, column, np.abs(values) > limit, "That is too large. Check the value and its unit.")
    return values
