"""Sharing videos among cores, GPUs and processes. A lock on each video keeps two from writing its entries."""

import os
import pkgutil
import sys
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from queue import SimpleQueue
from threading import Event, Lock

import numpy as np
import torch
from filelock import FileLock, Timeout
from tqdm import tqdm

from dyadscope.errors import InputError, Problems, require
from dyadscope.features.cache import Entry, video_digest
from dyadscope.features.feeding import feed
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.streams.base import Job, Sink, Stream
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.hardware import torch_threads
from dyadscope.storage import remove_partials
from dyadscope.video.extras import optional
from dyadscope.video.probe import Video, probe
from dyadscope.video.source import Source

VIDEOS_AT_ONCE = {"cpu": 8, "cuda": 16}  # for each device, cores permitting
_WAIT_S = 0.5


def fill(
    wanting: dict[Source, list[Entry]],
    settings: ExtractSettings,
    devices: Sequence[str] | None,
    problems: Problems,
) -> set[Source]:
    """Make the entries that are not whole, and return the sources for which that failed."""
    optional("av")  # so that its absence is told once, not for each video
    videos = {}
    for source in wanting:
        with problems.collect():
            video = probe(source.path)
            video.region(source.crop)
            videos[source] = video
    failed = wanting.keys() - videos.keys()
    if not videos:
        return failed
    names = {entry.stream for source in videos for entry in wanting[source]}
    chosen, cores = _devices(devices)[: len(videos)], torch.get_num_threads()
    workers = min(
        len(videos), max(len(chosen), min(cores, sum(VIDEOS_AT_ONCE[each.type] for each in chosen)))
    )
    frames = sum(len(video.clock(settings.fps)) for video in videos.values())
    true_float32 = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    with torch_threads(threads := max(1, cores // workers)), true_float32:
        loaded = [{name: _load(name, settings, device) for name in sorted(names)} for device in chosen]
        with _progress(frames) as bar:
            crew = _Crew(settings, [loaded[index % len(loaded)] for index in range(workers)], threads, bar)
            errors = crew.run({source: (video, wanting[source]) for source, video in videos.items()})
    problems.errors += [message for source in videos for message in errors[source]]
    return failed | {source for source in videos if errors[source]}


class _Crew:
    def __init__(
        self, settings: ExtractSettings, seats: list[dict[str, Stream]], threads: int, bar: tqdm
    ) -> None:
        """A worker takes a seat, which is the streams on one device, for each video."""
        self._settings, self._threads, self._workers, self._bar = settings, threads, len(seats), bar
        self._seats: SimpleQueue[dict[str, Stream]] = SimpleQueue()
        for seat in seats:
            self._seats.put(seat)
        self._stop, self._drawing = Event(), Lock()

    def run(self, work: dict[Source, tuple[Video, list[Entry]]]) -> dict[Source, list[str]]:
        """Each source's errors. A video that another process holds is tried again after the rest."""
        errors: dict[Source, list[str]] = {}
        waiting = sorted(work, key=lambda source: -work[source][0].duration)
        pool = ThreadPoolExecutor(self._workers)
        try:
            while waiting:
                tries = {pool.submit(self._try, source, *work[source]): source for source in waiting}
                for future in as_completed(tries):
                    if (messages := future.result()) is not None:
                        errors[tries[future]] = messages
                if waiting := [source for source in waiting if source not in errors]:
                    self._stop.wait(_WAIT_S)
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)
        return errors

    def _try(self, source: Source, video: Video, entries: list[Entry]) -> list[str] | None:
        folder, problems = entries[0].path.parent, Problems()
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / ".lock").is_symlink():
            (folder / ".lock").unlink(missing_ok=True)
        try:
            lock = FileLock(folder / ".lock").acquire(blocking=False)
        except Timeout:
            return None
        left = len(video.clock(self._settings.fps))

        def advance(frames: int) -> None:
            nonlocal left
            if self._stop.is_set():
                raise CancelledError
            left -= frames
            with self._drawing:
                self._bar.update(frames)

        streams = self._seats.get()
        try:
            with lock, problems.collect(), torch.inference_mode(), ThreadPoolExecutor(self._threads) as pool:
                remove_partials(folder)
                steps = self._settings.grid.steps_in(video.duration)
                job = Job(video, source.crop, source.face or self._settings.face, steps, pool)
                if wanted := [entry for entry in entries if not entry.is_whole()]:
                    sinks = [streams[entry.stream].open(job) for entry in wanted]
                    feed(job, sinks, self._settings.fps, self._threads, advance)
                    for entry, sink in zip(wanted, sinks, strict=True):
                        with problems.collect():
                            _store(entry, sink, job)
        finally:
            self._seats.put(streams)
        advance(left)
        return problems.errors


def _store(entry: Entry, sink: Sink, job: Job) -> None:
    path, values = job.video.path, sink.finish()[: job.steps].astype(np.float16)
    assert len(values) == job.steps
    require(
        np.isfinite(values).all(), f"{path}: its {entry.stream} features are not finite. Check the weights."
    )
    require(video_digest(path, entry.cache) == entry.video, f"{path} changed while it was read. Try again.")
    entry.write(values, {"name": path.name, "duration": job.video.duration, "notice": sink.notice})


def _load(name: str, settings: ExtractSettings, device: torch.device) -> Stream:
    kind = STREAMS[name]
    return pkgutil.resolve_name(kind.code)(settings, kind.files(settings), device)


def _devices(names: Sequence[str] | None) -> list[torch.device]:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    rank = os.environ.get("LOCAL_RANK")  # under torchrun, each GPU has a process of its own
    ours = [gpus[int(rank) % len(gpus)]] if gpus and rank else gpus
    names = [
        each for name in names or ours or ["cpu"] for each in (ours if name == "cuda" and ours else [name])
    ]
    for name in names:
        if name not in ("cpu", *gpus):
            raise InputError(f"There is no device {name!r} here. Choose from: {', '.join(['cpu', *gpus])}.")
    return list(map(torch.device, names))


def _progress(frames: int) -> tqdm:
    every_s = 0.1 if sys.stderr.isatty() else 30  # a cluster's log needs few lines
    layout = "Extracting {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left"
    return tqdm(total=frames, bar_format=layout, smoothing=0, mininterval=every_s, miniters=1)
