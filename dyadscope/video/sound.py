"""A video's sound on the same clock as its frames."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dyadscope.errors import require
from dyadscope.video.extras import optional
from dyadscope.video.probe import Video, decoded, opened
from dyadscope.video.pyav_frames import MAX_DAMAGE_S

_DRIFT_S = 0.02  # how far sound may stray from its timestamps before it is put back


def read_sound(video: Video, rate: int, block_s: float) -> Iterator[np.ndarray]:
    """Mono float32 blocks that cover the video from second 0. Where it has no sound, they hold zeros."""
    size = round(rate * block_s)
    pieces = _pieces(video, rate) if video.has_audio else iter(())
    piece = next(pieces, None)
    for start in range(0, math.ceil(video.duration * rate), size):
        block = np.zeros(size, np.float32)
        while piece is not None and piece[0] < start + size:
            first, samples = piece[0] - start, piece[1]
            inside = samples[max(0, -first) : size - first]
            block[max(0, first) :][: len(inside)] = inside
            if first + len(samples) > size:
                break
            piece = next(pieces, None)
        yield block


def _pieces(video: Video, rate: int) -> Iterator[tuple[int, np.ndarray]]:
    """Runs of samples, each with the index of its first. A run follows the last unless its time says not."""
    position, layout, lost = None, None, 0.0
    resampler: Any = None
    with opened(video.path) as container:
        for packet in container.demux(container.streams.best("audio")):
            frames = decoded(packet)
            if frames is None:
                lost += float((packet.duration or 0) * packet.time_base)
                require(lost <= MAX_DAMAGE_S, f"{video.path}: its sound is damaged. Copy it again.")
            for frame in frames or ():
                if layout != (layout := (frame.format.name, frame.layout.name, frame.sample_rate)):
                    resampler = optional("av").AudioResampler("flt", "mono", rate)
                if frame.time is not None:
                    stamped = round((frame.time - video.origin) * rate)
                    if position is None or abs(stamped - position) > _DRIFT_S * rate:
                        position = stamped
                position, frame.pts = position or 0, None
                for part in resampler.resample(frame):
                    yield position, part.to_ndarray()[0]
                    position += part.samples
