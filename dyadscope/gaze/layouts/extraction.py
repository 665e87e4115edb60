"""Turning many participants' raw files into sequences, with several videos searched at once."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from dyadscope.errors import InputError, Problems, require
from dyadscope.gaze.layouts.raw_recording import RawRecording
from dyadscope.gaze.layouts.roster import RosterEntry
from dyadscope.gaze.preprocessing.clock import checked_seconds
from dyadscope.gaze.preprocessing.sequence import GazeSequence
from dyadscope.threads import map_in_threads

AT_ONCE = 8  # cores permitting

# Memory goes by time, so a few small files must not span weeks.
_FREE_HOURS, _SECONDS_A_ROW = 10, 4


def sequences_of(
    recordings: Iterable[tuple[RosterEntry, RawRecording]], problems: Problems
) -> list[tuple[RosterEntry, GazeSequence]]:
    """The sequences, in order and without those that fail. A cause that many share is reported once."""
    entries: list[RosterEntry] = []

    def checked() -> Iterator[RawRecording]:
        allowed_s = _FREE_HOURS * 3600.0
        for entry, recording in recordings:
            with problems.collect(entry.place):
                allowed_s = _time_left(allowed_s, recording)
                if (count := len(recording.gaze)) > 1:
                    problems.notices.append(f"{entry.name}: {count} recordings are joined end to end.")
                entries.append(entry)
                yield recording

    workers = min(AT_ONCE, pa.cpu_count())
    results = map_in_threads(lambda recording, check: recording.sequence(check), checked(), workers)
    found, failed = [], dict[str, list[RosterEntry]]()
    for entry, result in zip(entries, results, strict=True):
        if isinstance(result, InputError):
            failed.setdefault(str(result), []).append(entry)
        else:
            found.append((entry, result))
    for cause, (first, *others) in failed.items():
        also = f" The same holds for {', '.join(entry.name for entry in others)}." if others else ""
        problems.errors.append(f"{first.place}: {cause}{also}")
    return found


def _time_left(allowed_s: float, recording: RawRecording) -> float:
    """Subtract the recording's length from what the rows so far could plausibly span."""
    allowed_s += _SECONDS_A_ROW * sum(map(len, recording.gaze)) - checked_seconds(recording.gaze)
    require(
        allowed_s >= 0,
        f"the recordings so far span over {_FREE_HOURS} hours more than their rows can fill. "
        "Check their time columns.",
    )
    return allowed_s
