"""Splitting a table of gaze samples into recordings."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dyadscope.errors import InputError
from dyadscope.gaze.columns import FARTHEST, coordinates, labels, refuse_rows
from dyadscope.gaze.samples import GazeSamples, Stimulus
from dyadscope.gaze.trackers.placeholders import placeholders
from dyadscope.gaze.trackers.totals import refuse_totals
from dyadscope.gaze.trackers.validity import Points
from dyadscope.io.tables import Column, Table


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
    points: Points | None,
    *,
    regions: tuple[list[str], np.ndarray] | None = None,
    participant: Column = "participant",
    recording: Column = "recording",
    media: MediaColumns | None = None,
    default_participant: str = "",
    tracker_s: np.ndarray | None = None,
) -> list[GazeSamples]:
    """Make one GazeSamples for each participant and recording. The columns named here may be absent.

    `regions` holds their names, and each row's index among them or -1.
    `tracker_s` is a finer clock for the same samples, with an origin of its own.
    """
    if np.isnan(time_s).any():
        row = int(np.argmax(np.isnan(time_s)))
        raise InputError(f"{table.place(row)}: this sample has no time. Fill it in, or remove the row.")
    time_s = time_s.copy()
    people, person = _names_on_every_row(table, participant)
    recording_names, recording_of = _names_on_every_row(table, recording)
    group = person.astype(np.int64) * len(recording_names) + recording_of
    order = np.argsort(group, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if len(order) else []
    numbers = [time_s, *(points or ())]
    if len(groups) > 1:
        refuse_totals(table, np.arange(len(table)), numbers)
    on_screen = _MediaRows(table, media) if media and all(map(table.has, media.box)) else None
    recordings = []
    for rows in sorted(groups, key=lambda rows: rows[0]):
        who, name = people[person[rows[0]]], recording_names[recording_of[rows[0]]]
        refuse_totals(table, rows, numbers, [who, name])
        rows = _in_time_order(table, time_s, rows)
        if tracker_s is not None:
            time_s[rows] = _refined(time_s[rows], tracker_s[rows])
        x, y = _real_points(table, rows, points) if points else (None, None)
        looks, names = _own_regions(regions[0], regions[1][rows]) if regions else (None, ())
        stimuli = on_screen.stretches(rows, time_s) if on_screen else ()
        who = who or default_participant
        recordings.append(GazeSamples(who, time_s[rows], x, y, looks, names, stimuli, name, table.source))
    return recordings


def _real_points(table: Table, rows: np.ndarray, points: Points) -> Points:
    """One recording's points, with NaN in both x and y where either is empty or a placeholder."""
    x, y = points[0][rows], points[1][rows]
    lost = np.isnan(x) | np.isnan(y) | placeholders(x, y)
    x[lost] = y[lost] = np.nan
    if (huge := np.maximum(np.abs(x), np.abs(y)) > FARTHEST).any():
        raise InputError(f"{table.place(rows[huge.argmax()])}: the point is too large. Check its unit.")
    return x, y


def _names_on_every_row(table: Table, column: Column) -> tuple[list[str], np.ndarray]:
    """Read a column of names, refusing gaps (as merged cells leave), which would split a recording."""
    names, indices = labels(table, column)
    if "" in names and len(names) > 1:
        refuse_rows(table, column, indices == names.index(""), "Fill it in on every row.")
    return names, indices


def _own_regions(names: list[str], indices: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    used = sorted(np.unique(indices[indices >= 0]).tolist(), key=names.__getitem__)
    renumbered = np.full(len(names) + 1, -1)
    renumbered[used] = np.arange(len(used))
    return renumbered[indices], tuple(names[index] for index in used)


def _in_time_order(table: Table, time_s: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Sort the rows by time, unless that would interleave two recordings."""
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


class _MediaRows:
    """What was on the screen at each row. The cells hardly ever change, so each is compared as text."""

    def __init__(self, table: Table, columns: MediaColumns) -> None:
        self.table, self.columns = table, columns
        self.indices = [table.categories(column)[1] for column in columns.all if table.has(column)]

    def stretches(self, rows: np.ndarray, time_s: np.ndarray) -> tuple[Stimulus, ...]:
        changed = np.logical_or.reduce([np.diff(indices[rows]) != 0 for indices in self.indices])
        edges = np.r_[0, np.flatnonzero(changed) + 1, len(rows)]
        firsts = self.table.take(rows[edges[:-1]])
        names = firsts.texts(self.columns.name) if firsts.has(self.columns.name) else [""] * len(firsts)
        sizes = [column for column in self.columns.original if firsts.has(column)]
        boxes = np.column_stack([coordinates(firsts, column) for column in [*self.columns.box, *sizes]])
        stretches = []
        for (first, stop), name, (left, top, width, height, *size) in zip(
            pairwise(edges), names, boxes.tolist(), strict=True
        ):
            if width >= 1 and height >= 1 and not np.isnan(left + top):
                original = (size[0], size[1]) if len(size) == 2 and size[0] > 0 and size[1] > 0 else None
                start_s, end_s = time_s[rows[[first, stop - 1]]].tolist()
                stretches.append(Stimulus(name, start_s, end_s, left, top, width, height, original))
        return tuple(stretches)
