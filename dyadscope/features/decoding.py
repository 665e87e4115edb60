"""Decoding a video once, in a thread of its own, and passing its frames to every stream."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from itertools import islice, repeat
from typing import TypeVar

from dyadscope.features.streams.base import Job, Sink
from dyadscope.media.reader import read_views

Item = TypeVar("Item")

_BATCH = 8  # frames that pass between threads at a time
_BATCHES_AHEAD = 8  # an I3D snippet, so that the next is ready when the network is


def feed(job: Job, sinks: Sequence[Sink], fps: float, threads: int, advance: Callable[[int], None]) -> None:
    """Give every frame to every sink. `advance` gets how many more are done, and may raise to stop."""
    sizes = sorted({sink.size for sink in sinks if sink.size})
    times = job.video.clock(fps)
    with closing(read_views(job.video, times, sizes, job.crop, threads)) as frames:
        decoder = ThreadPoolExecutor(1)
        try:
            for batch in _prefetched(frames if sizes else repeat((), len(times)), decoder):
                for views in batch:
                    for sink in sinks:
                        sink.add(views[sizes.index(sink.size)] if sink.size else None)
                advance(len(batch))
        finally:
            decoder.shutdown(cancel_futures=True)


def _prefetched(items: Iterator[Item], worker: Executor) -> Iterator[list[Item]]:
    def take() -> list[Item]:
        return list(islice(items, _BATCH))

    coming = deque(worker.submit(take) for _ in range(_BATCHES_AHEAD))
    while batch := coming.popleft().result():
        coming.append(worker.submit(take))
        yield batch
