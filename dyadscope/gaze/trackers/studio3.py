"""Tobii Studio 3: users pick the columns, and the clock starts again with each recording."""

from dyadscope.gaze.columns import times
from dyadscope.gaze.samples import GazeSamples
from dyadscope.gaze.trackers import tobii
from dyadscope.gaze.trackers.recordings import MediaColumns, split_recordings
from dyadscope.io.tables import Table

_X, _Y = "GazePointX (ADCSpx)", "GazePointY (ADCSpx)"
_MEDIA = MediaColumns("MediaName", ("MediaPosX (ADCSpx)", "MediaPosY (ADCSpx)", "MediaWidth", "MediaHeight"))
_MARKS = ("EyeTrackerTimestamp", "GazePointIndex")
_EVENTS = [
    f"{kind}Event{index}" for kind in ("Studio", "Mouse", "KeyPress", "External") for index in ("", "Index")
]
HEADERS = [["RecordingTimestamp", _X, _Y]]
KEEP = ["ParticipantName", "RecordingName", *tobii.VALIDITY, *_MARKS, *_EVENTS, *_MEDIA.all]


def read(table: Table, unit: str | None) -> list[GazeSamples]:
    table = tobii.sample_rows(table, _X, _MARKS, _EVENTS)
    return split_recordings(
        table,
        times(table, "RecordingTimestamp", unit or "ms"),
        tobii.points(table, _X, _Y),
        participant="ParticipantName",
        recording="RecordingName",
        media=_MEDIA,
        tracker_s=times(table, _MARKS[0], "us") if table.has(_MARKS[0]) else None,
    )
