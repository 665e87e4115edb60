"""Turning many participants' raw files into sequences, with several videos searched at once."""

from collections.abc import Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from threading import Event, Semaphore

import pyarrow as pa

from dyadscope.errors import InputError, Problems, require
from dyadscope.gaze.clock import checked_seconds
from dyadscope.gaze.recording import Recording
from dyadscope.gaze.roster import Entry
from dyadscope.gaze.sequence import GazeSequence

AT_ONCE = 8  # cores permitting

# Memory goes by time, so a few small files must not span weeks.
_FREE_HOURS, _SECONDS_A_ROW = 10, 4


def sequences_of(
    recordings: Iterable[tuple[Entry, Recording]], problems: Problems
) -> list[tuple[Entry, GazeSequence]]:
    """In the order given, without those that fail. Only those being worked on are held as raw samples."""
    workers = min(AT_ONCE, pa.cpu_count())
    room, stop, allowed_s = Semaphore(workers), Event(), _FREE_HOURS * 3600.0
    started: list[tuple[Entry, Future[GazeSequence]]] = []

    def unless_stopped() -> None:
        if stop.is_set():
            raise CancelledError

    def work(recording: Recording) -> GazeSequence:
        try:
            return recording.sequence(unless_stopped)
        finally:
            room.release()

    with ThreadPoolExecutor(workers) as pool:
        try:
            for entry, recording in recordings:
                with problems.collect(entry.place):
                    allowed_s = _less_the_span(allowed_s, recording)
                    if (count := len(recording.gaze)) > 1:
                        problems.notices.append(f"{entry.name}: {count} recordings are joined end to end.")
                    room.acquire()
                    started.append((entry, pool.submit(work, recording)))
            return _results(started, problems)
        finally:
            stop.set()  # Ctrl-C does not wait for the end of a video


def _less_the_span(allowed_s: float, recording: Recording) -> float:
    allowed_s += _SECONDS_A_ROW * sum(map(len, recording.gaze)) - checked_seconds(recording.gaze)
    require(
        allowed_s >= 0,
        f"the recordings so far span over {_FREE_HOURS} hours more than their rows can fill. "
        "Check their time columns.",
    )
    return allowed_s


def _results(
    started: Iterable[tuple[Entry, Future[GazeSequence]]], problems: Problems
) -> list[tuple[Entry, GazeSequence]]:
    """A cause that many share, such as a missing setting, is told once."""
    found, failed = [], dict[str, list[Entry]]()
    for entry, future in started:
        try:
            found.append((entry, future.result()))
        except InputError as error:
            failed.setdefault(str(error), []).append(entry)
    for cause, (first, *others) in failed.items():
        also = f" The same holds for {', '.join(entry.name for entry in others)}." if others else ""
        problems.errors.append(f"{first.place}: {cause}{also}")
    return found
