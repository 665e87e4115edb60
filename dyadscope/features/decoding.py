"""Decoding a video once, in a thread of its own, and passing its frames to every stream."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import TypeVar

import numpy as np

from dyadscope.features.streams.base import Job, Sink
from dyadscope.media.reader import read_views

Item = TypeVar("Item")

_BATCH = 8  # frames that pass between threads at a time
_BATCHES_AHEAD = 8  # an I3D snippet, so that the next is ready when the network is
_BYTES_AHEAD = 48 << 20


def feed(job: Job, sinks: Sequence[Sink], threads: int, reached: Callable[[float], None]) -> None:
    """Give each sink the frames at its times. `reached` gets the seconds done, and may raise to stop."""
    sizes = sorted({sink.size for sink in sinks if sink.size})
    turns = sorted(
        (round(time, 6), index) for index, sink in enumerate(sinks) for time in sink.times.tolist()
    )
    times = np.unique([time for time, index in turns if sinks[index].size])
    batch_bytes = _BATCH * sum(3 * width * height for width, height in sizes)
    ahead = min(max(_BYTES_AHEAD // max(batch_bytes, 1), 2), _BATCHES_AHEAD)
    with closing(read_views(job.video, times, sizes, job.crop, threads, True)) as frames:
        decoder = ThreadPoolExecutor(1)
        try:
            coming, shown_at = _prefetched(frames, decoder, ahead), None
            for time, index in turns:
                sink = sinks[index]
                if sink.size and time != shown_at:
                    views, shown_at = next(coming), time
                sink.add(views[sizes.index(sink.size)] if sink.size else None)
                reached(time)
        finally:
            decoder.shutdown(cancel_futures=True)


def _prefetched(items: Iterator[Item], worker: Executor, ahead: int) -> Iterator[Item]:
    def take() -> list[Item]:
        return list(islice(items, _BATCH))

    coming = deque(worker.submit(take) for _ in range(ahead))
    while batch := coming.popleft().result():
        coming.append(worker.submit(take))
        yield from batch
