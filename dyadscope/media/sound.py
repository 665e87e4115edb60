"""A video's sound on the same clock as its frames."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from dyadscope.errors import require
from dyadscope.media.extras import optional
from dyadscope.media.probe import Video, decoded, opened
from dyadscope.media.pyav_frames import MAX_DAMAGE_S

_DRIFT_S = 0.02  # how far sound may stray from its timestamps before it is put back
_DEAD_DB = 30  # a channel this far below the loudest holds nothing but hiss
_INVERTED = -0.9  # the correlation of a channel that is another's negative


def read_sound(video: Video, rate: int, block_s: float, mean: bool = True) -> Iterator[np.ndarray]:
    """Mono float32 blocks that cover the video from second 0. Where it has no sound, they hold zeros.

    With `mean`, a sound is as loud on any number of channels as on one. Otherwise FFmpeg mixes them.
    """
    size = round(rate * block_s)
    pieces = _mono(video, rate, mean) if video.has_audio else iter(())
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


def _mono(video: Video, rate: int, mean: bool) -> Iterator[tuple[int, np.ndarray]]:
    weights = {1: np.ones(1, np.float32)}  # by number of channels, which may change within a file
    for position, samples in _pieces(video, rate, None if mean else "mono"):
        if (channels := samples.shape[1]) not in weights:
            weights[channels] = _weights(video, rate, channels)
        yield position, samples @ weights[channels]


def _weights(video: Video, rate: int, channels: int) -> np.ndarray:
    """Each channel's part in the mean. They hold for the whole video, so that the level never jumps."""
    products = np.zeros((channels, channels))
    for _, samples in _pieces(video, rate):
        if samples.shape[1] == channels:
            products += samples.T @ samples
    power = products.diagonal()
    live = power >= power.max() * 10 ** (-_DEAD_DB / 10)
    # A balanced microphone in a stereo socket gives one sound in opposite phases, which would cancel.
    inverted = products[power.argmax()] < _INVERTED * np.sqrt(power * power.max())
    return (np.where(inverted, -1, 1) * live / live.sum()).astype(np.float32)


def _pieces(video: Video, rate: int, mix: str | None = None) -> Iterator[tuple[int, np.ndarray]]:
    """Runs of (samples, channels), each with the index of its first sample.

    A run follows the last unless its time says not.
    """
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
                    resampler = optional("av").AudioResampler("flt", mix, rate)
                if frame.time is not None:
                    stamped = round((frame.time - video.origin) * rate)
                    if position is None or abs(stamped - position) > _DRIFT_S * rate:
                        position = stamped
                position, frame.pts = position or 0, None
                for part in resampler.resample(frame):
                    yield position, part.to_ndarray().reshape(part.samples, -1)
                    position += part.samples
