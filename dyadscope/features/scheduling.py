"""Extracting videos on several cores and GPUs. A lock on each video lets several jobs share one cache."""

import logging
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock

import numpy as np
import torch
from tqdm import tqdm

from dyadscope.errors import InputError, Problems, require
from dyadscope.features.decoding import feed
from dyadscope.features.estimate import cpu_seconds, estimate
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.stored import all_finite
from dyadscope.features.streams.base import Job, Sink, Stream
from dyadscope.features.streams.catalogue import SIGHTINGS, STREAMS
from dyadscope.hardware import torch_threads
from dyadscope.io.cache import CacheEntry, file_digest, locked
from dyadscope.io.storage import remove_partials
from dyadscope.media.extras import optional
from dyadscope.media.probe import Video, probe_media
from dyadscope.media.source import Source
from dyadscope.threads import StopCheck, map_in_threads

log = logging.getLogger("dyadscope")

VIDEOS_AT_ONCE = {"cpu": 8, "mps": 8, "cuda": 16}  # for each device, cores permitting
_SHORT_WORK_S = 120  # of recordings


class _BusyError(Exception):
    """Another job is extracting the video."""


@dataclass(eq=False)
class _Task:
    source: Source
    video: Video
    entries: dict[str, CacheEntry]  # by stream
    problems: Problems = field(default_factory=Problems)
    done: bool = False


def fill(
    missing: dict[Source, dict[str, CacheEntry]],
    settings: ExtractSettings,
    devices: Sequence[str] | None,
    problems: Problems,
    finish: Callable[[Source], bool],
) -> set[Source]:
    """Write each source's missing entries, given by stream, and return the sources that are not done.

    `finish` is called for each that is, one at a time. Once it gives False, no long work is begun.
    """
    optional("av")  # so that its absence is reported once, not for each video
    tasks = []
    for source, entries in missing.items():
        with problems.collect():
            video = probe_media(source.path)
            if seeing := [name for name in entries if not STREAMS.get(name, SIGHTINGS).hears]:
                require(
                    video.width, f"{source.path} has no picture for the stream {seeing[0]}. Name a video."
                )
                video.region(source.crop)
            tasks.append(_Task(source, video, entries))
    if tasks:
        _run(
            sorted(tasks, key=lambda task: -task.video.duration),
            settings,
            _devices(devices)[: len(tasks)],
            finish,
        )
    problems.errors += [message for task in tasks for message in task.problems.errors]
    return missing.keys() - {task.source for task in tasks if task.done and not task.problems.errors}


def _run(
    tasks: list[_Task],
    settings: ExtractSettings,
    devices: list[torch.device],
    finish: Callable[[Source], bool],
) -> None:
    cores, capacity = torch.get_num_threads(), sum(VIDEOS_AT_ONCE[device.type] for device in devices)
    workers = min(len(tasks), max(len(devices), min(cores, capacity)))
    threads, drawing, finishing, halted = max(1, cores // workers), Lock(), Lock(), Event()
    models: SimpleQueue[dict[str, Stream]] = SimpleQueue()  # a worker borrows one device's for each video

    def work(task: _Task, check_stop: StopCheck, wait: bool) -> None:
        if halted.is_set():
            return
        done, streams = 0, models.get()

        def reached(time: float) -> None:
            nonlocal done
            check_stop()
            if (seconds := int(min(time, task.video.duration))) > done:
                with drawing:
                    bar.update(seconds - done)
                done = seconds

        with suppress(_BusyError):
            try:
                with task.problems.collect():
                    _extract(task, streams, settings, threads, reached, check_stop if wait else _skip)
            finally:
                models.put(streams)
            task.done = True
            reached(task.video.duration)
            with finishing, task.problems.collect():
                if not (task.problems.errors or finish(task.source)):
                    left = sum(other.video.duration for other in tasks if not other.done)
                    if left > _SHORT_WORK_S:
                        halted.set()

    seconds = [cpu_seconds(task.video, task.entries, settings, devices[0]) for task in tasks]
    log.info(estimate(sum(task.video.duration for task in tasks), seconds, workers, threads))
    names = sorted({name for task in tasks for name in task.entries})
    with torch_threads(threads), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        loaded = [{name: _load(name, settings, device) for name in names} for device in devices]
        for index in range(workers):
            models.put(loaded[index % len(loaded)])
        with _progress(sum(int(task.video.duration) for task in tasks)) as bar:
            for wait in (False, True):  # a video that another job has is skipped, and waited for at the end
                map_in_threads(partial(work, wait=wait), [task for task in tasks if not task.done], workers)


def _skip() -> None:
    raise _BusyError


def _extract(
    task: _Task,
    streams: dict[str, Stream],
    settings: ExtractSettings,
    threads: int,
    reached: Callable[[float], None],
    while_waiting: Callable[[], None],
) -> None:
    """Lock one video, and write the entries that no other job has written meanwhile."""
    source, folder = task.source, next(iter(task.entries.values())).path.parent
    with locked(folder / ".lock", while_waiting), torch.inference_mode(), ThreadPoolExecutor(threads) as pool:
        remove_partials(folder)
        steps = settings.stored_grid("rgb").steps_in(task.video.duration)
        job = Job(
            task.video,
            source.crop,
            settings.face_of(source),
            steps,
            task.video.clock(settings.fps),
            pool,
            folder,
        )
        sinks = {
            name: streams[name].open(job)
            for name, entry in task.entries.items()
            if not (entry.record and entry.is_valid())
        }
        if sinks:
            feed(job, list(sinks.values()), threads, reached)
        for name, sink in sinks.items():
            with task.problems.collect():
                _store(name, task.entries[name], sink, job)


def _store(stream: str, entry: CacheEntry, sink: Sink, job: Job) -> None:
    path, made = job.video.path, sink.finish()
    save: Callable[[Path], None]
    if isinstance(made, np.ndarray):
        values = made[: None if STREAMS[stream].rate else job.steps].astype(np.float16, copy=False)
        finite, save = all_finite(values), partial(np.save, arr=values)
    else:
        finite, save = made.is_finite, made.save
    require(finite, f"{path}: its {stream} features are not finite. Check the weights.")
    unchanged = file_digest(path, entry.cache) == entry.inputs["video"]
    require(unchanged, f"{path} changed while it was read. Try again.")
    entry.write(save, name=path.name, duration=job.video.duration, notice=sink.notice)


def _load(name: str, settings: ExtractSettings, device: torch.device) -> Stream:
    kind = STREAMS.get(name, SIGHTINGS)
    assert kind.code
    if device.type == "mps" and not kind.rate:  # these streams use operations that Metal may lack
        device = torch.device("cpu")
    return pkgutil.resolve_name(kind.code)(settings, kind.files(settings), device)


def _devices(names: Sequence[str] | None) -> list[torch.device]:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    gpus += ["mps"] * torch.backends.mps.is_available()
    rank = os.environ.get("LOCAL_RANK")  # under torchrun, each GPU has a process of its own
    ours = [gpus[int(rank) % len(gpus)]] if gpus and rank else gpus
    names = [
        each for name in names or ours or ["cpu"] for each in (ours if name == "cuda" and ours else [name])
    ]
    for name in names:
        if name not in ("cpu", *gpus):
            raise InputError(f"There is no device {name!r} here. Choose from: {', '.join(['cpu', *gpus])}.")
    return list(map(torch.device, names))


def _progress(seconds: int) -> tqdm:
    every_s = 0.1 if sys.stderr.isatty() else 30  # a cluster's log needs few lines
    layout = "Extracting {percentage:3.0f}% |{bar}| {elapsed} gone, {remaining} left"
    return tqdm(total=seconds, bar_format=layout, smoothing=0, mininterval=every_s, miniters=1)
