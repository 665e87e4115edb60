"""Tobii Pro Lab, whose headers state their units in some versions and not in others."""

import re

import numpy as np

from dyadscope.errors import InputError
from dyadscope.gaze.columns import rows_that_say, times
from dyadscope.gaze.samples import GazeSamples
from dyadscope.gaze.trackers import tobii
from dyadscope.gaze.trackers.recordings import MediaColumns, split_recordings
from dyadscope.io.tables import ColumnMap, Table


def _pixels(key: str) -> re.Pattern[str]:
    return re.compile(f"{key}(dacspx|px)?")


_CLOCK, _TRACKER_CLOCK = (re.compile(f"{name}timestamp([mμu]?s)?") for name in ("recording", "eyetracker"))
_X, _Y = _pixels("gazepointx"), _pixels("gazepointy")
_LEFT, _TOP, _WIDTH, _HEIGHT = (
    _pixels(f"presentedmedia{part}") for part in ("positionx", "positiony", "width", "height")
)
_MEDIA = MediaColumns(
    "Presented Media name",
    (_LEFT, _TOP, _WIDTH, _HEIGHT),
    (_pixels("originalmediawidth"), _pixels("originalmediaheight")),
)
_EVENTS = ("Event", _pixels("mousepositionx"))
HEADERS = [[_CLOCK, _X, _Y]]
_PARTICIPANT, _RECORDING = "Participant name", "Recording name"
KEEP = [_PARTICIPANT, _RECORDING, "Sensor", _TRACKER_CLOCK, *tobii.VALIDITY, *_EVENTS, *_MEDIA.all]


def read(table: Table, unit: str | None) -> list[GazeSamples]:
    if table.has("Sensor") and table.filled("Sensor").any():
        table = table.where(rows_that_say(table, "Sensor", "eyetracker"))
    else:
        table = tobii.sample_rows(table, _X, [_TRACKER_CLOCK], _EVENTS)
    if not len(table):
        return []
    return split_recordings(
        table,
        times(table, _CLOCK, ColumnMap(unit=unit).unit_of(table, _CLOCK) or _unit_from_rate(table)),
        tobii.points(table, _X, _Y),
        participant=_PARTICIPANT,
        recording=_RECORDING,
        media=_MEDIA,
        tracker_s=times(table, _TRACKER_CLOCK, "us") if table.has(_TRACKER_CLOCK) else None,
    )


def _unit_from_rate(table: Table) -> str:
    """Infer ms or μs from the sampling rate, which is 25 to 1200 Hz on Tobii's trackers."""
    steps = np.diff(times(table, _CLOCK, "us") * 1e6)
    step = np.median(steps[steps > 0]) if (steps > 0).any() else np.nan
    if 0.8 <= step <= 41:
        return "ms"
    if 800 <= step <= 41_000:
        return "us"
    raise InputError(
        f"{table.source}: nothing says which unit {table.find(_CLOCK)} is in. Give the unit: ms or us."
    )
