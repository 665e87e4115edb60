"""Tobii Studio 2: one recording in a file, with its participant in a preamble if anywhere."""

from dyadscope.gaze.columns import times
from dyadscope.gaze.samples import GazeSamples
from dyadscope.gaze.trackers import tobii
from dyadscope.gaze.trackers.recordings import MediaColumns, split_recordings
from dyadscope.io.tables import Table

_MEDIA = MediaColumns("StimuliName", ("MediaPosX", "MediaPosY", "MediaWidth", "MediaHeight"))
_FINE_CLOCK = "MicroSecondTimestamp"
HEADERS = [[clock, "GazePointX", "GazePointY"] for clock in (_FINE_CLOCK, "Timestamp")]
KEEP = [*tobii.VALIDITY, "Event", *_MEDIA.all]


def read(table: Table, unit: str | None) -> list[GazeSamples]:
    table = tobii.sample_rows(table, "GazePointX", [], ["Event"])
    clock = (_FINE_CLOCK, "us") if table.has(_FINE_CLOCK) else ("Timestamp", unit or "ms")
    return split_recordings(
        table,
        times(table, *clock),
        tobii.points(table, "GazePointX", "GazePointY"),
        media=_MEDIA,
        default_participant=table.stated("Participant"),
    )
