"""From a table's rows of samples to one GazeSamples for each recording."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dyadscope.errors import InputError
from dyadscope.gaze.samples import GazeSamples, Media
from dyadscope.tables import Column, Table


@dataclass(frozen=True)
class MediaColumns:
    name: Column
    box: tuple[Column, Column, Column, Column]  # left, top, width, height
    original: tuple[Column, ...] = ()  # width, height

    @property
    def all(self) -> list[Column]:
        return [self.name, *self.box, *self.original]


def split_recordings(
    table: Table,
    time_s: np.ndarray,
    points: tuple[np.ndarray, np.ndarray] | None,
    *,
    regions: np.ndarray | None = None,
    participant: Column = "participant",
    recording: Column = "recording",
    media: MediaColumns | None = None,
    default_participant: str = "",
    tracker_s: np.ndarray | None = None,
) -> list[GazeSamples]:
    """Every row of `table` is a sample. The columns named here may be absent.

    `tracker_s` is a finer clock for the same samples, with an origin of its own.
    """
    if np.isnan(time_s).any():
        row = int(np.argmax(np.isnan(time_s)))
        raise InputError(f"{table.place(row)}: this sample has no time. Fill it in, or remove the row.")
    if points:
        lost = np.isnan(points[0]) | np.isnan(points[1])
        points = np.where(lost, np.nan, points[0]), np.where(lost, np.nan, points[1])
    time_s = time_s.copy()
    people, person = _categories(table, participant)
    takes, take = _categories(table, recording)
    group = person.astype(np.int64) * len(takes) + take
    order = np.argsort(group, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(order) else []
    shown = _Shown(table, media) if media and all(map(table.has, media.box)) else None
    recordings = []
    for rows in sorted(groups, key=lambda rows: rows[0]):
        rows = _in_time_order(table, time_s, rows)
        if tracker_s is not None:
            time_s[rows] = _refined(time_s[rows], tracker_s[rows])
        x, y = (points[0][rows], points[1][rows]) if points else (None, None)
        recordings.append(
            GazeSamples(
                people[person[rows[0]]] or default_participant,
                time_s[rows],
                x,
                y,
                None if regions is None else regions[rows],
                shown.stretches(rows, time_s) if shown else (),
                takes[take[rows[0]]],
            )
        )
    return recordings


def rows_that_say(table: Table, column: Column, *words: str) -> np.ndarray:
    """Whether each cell is one of the lower-case `words`, in any case."""
    texts, indices = table.categories(column)
    return np.array([text.casefold() in words for text in texts], dtype=bool)[indices]


def _categories(table: Table, column: Column) -> tuple[list[str], np.ndarray]:
    return table.categories(column) if table.has(column) else ([""], np.zeros(len(table), np.int32))


def _in_time_order(table: Table, time_s: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Rows out of order are sorted, unless that would shuffle two recordings into each other."""
    times = time_s[rows]
    back = np.flatnonzero(np.diff(times) < 0)
    if not len(back):
        return rows
    order = np.argsort(times, kind="stable")
    restarts = back[times[back] - times[back + 1] > 1]
    if len(restarts) and (np.diff(times) > 0).mean() > 0.75:
        raise InputError(
            f"{table.place(rows[restarts[0] + 1])}: the clock goes back from {times[restarts[0]]:g} s to "
            f"{times[restarts[0] + 1]:g} s. Keep one recording in a file, or add a column that names each."
        )
    return rows[order]


def _refined(time_s: np.ndarray, tracker_s: np.ndarray) -> np.ndarray:
    """Undo rounding to whole milliseconds, which makes 300 Hz look like 333 Hz, if the two clocks agree."""
    ticks = tracker_s - tracker_s[0]
    if len(ticks) < 3 or not (np.diff(ticks) > 0).all() or np.abs(time_s.round(3) - time_s).max() > 1e-7:
        return time_s
    centred = ticks - ticks.mean()
    with_drift = time_s.mean() + centred * (centred * (time_s - time_s.mean())).sum() / (centred**2).sum()
    for fitted in (time_s[0] + ticks, with_drift):
        if np.abs(fitted - time_s).max() < 0.001:
            return fitted.round(6)
    return time_s


class _Shown:
    """What was on the screen at each row. The cells hardly ever change, so each is compared as text."""

    def __init__(self, table: Table, columns: MediaColumns) -> None:
        self.table, self.columns = table, columns
        self.indices = [table.categories(column)[1] for column in columns.all if table.has(column)]

    def stretches(self, rows: np.ndarray, time_s: np.ndarray) -> tuple[Media, ...]:
        changed = np.logical_or.reduce([np.diff(indices[rows]) != 0 for indices in self.indices])
        edges = np.r_[0, np.flatnonzero(changed) + 1, len(rows)]
        firsts = self.table.take(rows[edges[:-1]])
        names, name = _categories(firsts, self.columns.name)
        sizes = [column for column in self.columns.original if firsts.has(column)]
        boxes = np.column_stack([firsts.numbers(column) for column in [*self.columns.box, *sizes]]).tolist()
        stretches = []
        for (first, stop), index, (left, top, width, height, *size) in zip(
            pairwise(edges), name, boxes, strict=True
        ):
            if width > 0 and height > 0 and not np.isnan(left + top):
                original = (size[0], size[1]) if len(size) == 2 and size[0] > 0 and size[1] > 0 else None
                start_s, end_s = time_s[rows[[first, stop - 1]]].tolist()
                stretches.append(Media(names[index], start_s, end_s, left, top, width, height, original))
        return tuple(stretches)
