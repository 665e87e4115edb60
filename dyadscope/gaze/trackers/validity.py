"""Columns that say which samples are lost, and what their codes mean."""

import re
from collections.abc import Sequence

import numpy as np

from dyadscope.errors import require
from dyadscope.gaze.columns import refuse_rows, rows_that_say
from dyadscope.gaze.trackers.placeholders import placeholders
from dyadscope.io.tables import Column, Table
from dyadscope.io.tables.table import matching

Points = tuple[np.ndarray, np.ndarray]

_OF_GAZE = "(gaze(point)?|sample)?"
_VALID = re.compile(f"{_OF_GAZE}(is)?(valid|tracked)(flag|gaze|sample)?|bpogv")
_FIXATION_VALID = re.compile("fpogv")
_VALIDITY = re.compile(f"{_OF_GAZE}validity(code|flag)?")
_LOST = re.compile(f"{_OF_GAZE}(is|in)?(lost|trackloss|invalid|missing|blink(id)?)")
_CONFIDENCE = re.compile(f"{_OF_GAZE}confidence")
_EYES = [
    re.compile(f"{_OF_GAZE}valid(ity)?{side}(eye)?|{side}(eye)?{_OF_GAZE}valid(ity)?")
    for side in ("l(eft)?", "r(ight)?")
]
_BLINKS = [re.compile(f"{side}(eye)?(is|in)?blink|blink{side}(eye)?") for side in ("l(eft)?", "r(ight)?")]
HEADINGS = [_VALID, _FIXATION_VALID, _VALIDITY, _LOST, _CONFIDENCE, *_EYES, *_BLINKS]

# With a spreadsheet's TRUE and FALSE in German, French, Spanish, Italian, Portuguese and Dutch
_YES = ("1", "true", "t", "yes", "y", "valid", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar")
_NO = ("0", "false", "f", "no", "n", "invalid", "falsch", "faux", "falso", "onwaar")
_EMPTY = ("", ".", "na", "nan", "#n/a")
_LEAST_CONFIDENCE = 0.6


def lost_by_heading(table: Table, points: Points | None) -> np.ndarray:
    """The rows that any column under a usual heading marks as lost."""

    def filled(heading: re.Pattern[str]) -> list[str]:
        names = [table.columns[index] for index in matching(heading, table.columns)]
        return [name for name in names if table.filled(name).any()]

    marks = [not_valid(table, name) for name in filled(_VALID)]
    if not marks:  # Gazepoint's FPOGV is also 0 in a saccade, so its BPOGV comes first
        marks += [not_valid(table, name) for name in filled(_FIXATION_VALID)]
    marks += [marked_lost(table, name) for name in filled(_LOST)]
    if blinks := [
        marked_lost(table, name) for eye in _BLINKS for name in filled(eye) if _is_tracked(table, name)
    ]:
        marks.append(np.logical_and.reduce(blinks))
    marks += [_unconfident(table.numbers(name)) for name in filled(_CONFIDENCE)]
    marks += [_by_either_scale(table, [name], points) for name in filled(_VALIDITY)]
    marks += [_by_either_scale(table, eyes, points) for eyes in zip(*map(filled, _EYES), strict=False)]
    return np.logical_or.reduce([np.zeros(len(table), dtype=bool), *marks])


def not_valid(table: Table, column: Column) -> np.ndarray:
    """The lost samples, from a column that is true for good ones or gives a confidence from 0 to 1."""
    lost = rows_that_say(table, column, *_NO, *_EMPTY)
    unknown = ~lost & ~rows_that_say(table, column, *_YES)
    if unknown.any():
        confidence = table.numbers(column, faults={})
        refuse_rows(
            table,
            column,
            unknown & ~((confidence >= 0) & (confidence <= 1)),
            "Write 1 or true for a good sample, and 0 or false for a lost one. If 0 is good, give the column "
            "the role `lost` in a column map.",
        )
        lost |= unknown & (confidence < _LEAST_CONFIDENCE)
    return lost


def marked_lost(table: Table, column: Column) -> np.ndarray:
    """The lost samples, from a column that is filled for them. Where it numbers blinks, -1 is none."""
    minus_one = rows_that_say(table, column, "-1")
    good = rows_that_say(table, column, *_NO, *_EMPTY)
    if minus_one.any() and not (good | minus_one).all():  # beside 0 alone, -1 is Visual Basic's true
        good |= minus_one
    require(
        good.any() or _all_say(table, [column], *_YES).all(),
        f"{table.source}: {table.find(column)} marks every sample as lost. Write 0 or false for a good "
        "sample, or rename the column if it means something else.",
    )
    return ~good


def _is_tracked(table: Table, column: Column) -> bool:
    """EyeLink fills the other eye's columns with dots."""
    return not rows_that_say(table, column, *_EMPTY).all()


def lost_in_tobii(table: Table, eyes: Sequence[Column], points: Points) -> np.ndarray:
    """Where neither eye was found. Studio writes 0 to 4, and PyGaze, under Studio's headings, 1 or 0."""
    lost = _all_say(table, eyes, "4", "invalid", "false")
    if not lost.any() and _any_says(table, eyes, "1") and not _any_says(table, eyes, "2", "3", "4"):
        zeros = _all_say(table, eyes, "0", "-1")
        return lost if _holds_most_gaze(zeros, points) else zeros
    return lost


def _by_either_scale(table: Table, columns: Sequence[str], points: Points | None) -> np.ndarray:
    """The lost samples, from validity codes: 1 or 0, or Tobii's 0 (good) to 4 (lost)."""
    if _any_says(table, columns, "4"):
        for column in columns:
            unknown = ~rows_that_say(table, column, *"01234", *_EMPTY)
            refuse_rows(table, column, unknown, "Tobii's codes run from 0 to 4. Correct it.")
        lost = _all_say(table, columns, "4", *_EMPTY)
    else:
        lost = np.logical_and.reduce([not_valid(table, column) for column in columns])
    require(
        not (_any_says(table, columns, "0") and _holds_most_gaze(lost, points)),
        f"{table.source}: nothing says whether 0 in {' and '.join(columns)} is a good sample, as Tobii has "
        "it, or a lost one. Name the column `lost` if 0 is good and `valid` if it is not, in the file or in "
        "a column map.",
    )
    return lost


def _unconfident(confidence: np.ndarray) -> np.ndarray:
    """The samples of low confidence. On a scale other than 0 to 1, only 0 has a known meaning."""
    return confidence <= 0 if (confidence > 1).any() else confidence < _LEAST_CONFIDENCE


def _holds_most_gaze(rows: np.ndarray, points: Points | None) -> bool:
    real = np.ones(len(rows), dtype=bool)
    if points:
        real = ~(np.isnan(points[0]) | np.isnan(points[1]) | placeholders(*points))
    return bool((real & rows).sum() > real.sum() / 2)


def _all_say(table: Table, columns: Sequence[Column], *words: str) -> np.ndarray:
    return np.logical_and.reduce([rows_that_say(table, column, *words) for column in columns])


def _any_says(table: Table, columns: Sequence[Column], *words: str) -> bool:
    return any(rows_that_say(table, column, *words).any() for column in columns)
