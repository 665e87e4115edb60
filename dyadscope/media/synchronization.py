"""Finding the offset between two files that heard the same sound.

Each file is reduced to the changes of level in narrow bands, which differ little between microphones. The
offset is the peak of their cross-correlation. Parts of the overlap are then matched alone, to show drift.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from dyadscope.media.probe import Video
from dyadscope.media.sound import read_sound

VERSION = 1  # of cached results. Raise it with any change of method

_RATE, _HOP, _WINDOW = 8000, 80, 512  # samples
_STEPS = _RATE // _HOP  # in a second
_BINS = slice(8, 232)  # 125 to 3625 Hz, which are summed in pairs
_BLOCK_S = 30
_FLOOR = 1e-7  # a band's power at about the rounding noise of 16 bits
_NOISE_QUANTILE, _NOISE_WEIGHT = 0.3, 30  # added to each band, so that its steady noise changes little
_CHANGE = 4  # steps over which a change of level is taken
_NEIGHBOURS = 9  # bands whose common change is removed, since any two loud onsets would match

_DEPENDENCE = 2.0  # how much wider chance is than if steps and bands were independent

# A sure peak is this many standard deviations of chance high, and this many times any rival.
_SURE_Z, _SURE_RATIO = 7.5, 1.6
_PART_Z = 6.0  # near a known offset there are fewer lags for chance to try
_PEAK_S, _MOST_DRIFT = 0.3, 0.0012  # a peak's half-width, and its growth: 30 against 29.97 frames/s is 0.001
_ACTIVE = 0.03  # the mean square of changes. Steady noise has 0.02
_ALIKE, _AGREEING = 0.05, 0.65  # the correlation of a second that agrees, and the share that must
_PART_S, _MOST_PARTS = 10, 12


class Match(NamedTuple):
    offset: float  # the second of the first file at which the other starts; with drift, the middle value
    is_sure: bool
    drift: float  # by how many seconds the offset differs along the overlap


class _Peak(NamedTuple):
    lag: int
    height: float
    rival: float

    @property
    def is_sure(self) -> bool:
        return self.height >= max(_SURE_Z, _SURE_RATIO * self.rival)


def sound_changes(media: Video) -> np.ndarray:
    """The changes of level as int8 (bands, steps), which is 40 MB for an hour. All are 0 in silence."""
    taper, blocks = np.hanning(_WINDOW).astype(np.float32), []
    carried = np.zeros(_WINDOW + (_CHANGE - 1) * _HOP, np.float32)
    left = max(_HOP, round(media.duration * _RATE))
    for block in read_sound(media, _RATE, _BLOCK_S):
        samples, left = np.concatenate([carried, np.nan_to_num(block[: max(left, _HOP)])]), left - len(block)
        carried = samples[-len(carried) :]
        frames = np.lib.stride_tricks.sliding_window_view(samples, _WINDOW)[::_HOP]
        power = np.abs(fft.rfft(frames * taper)[:, _BINS].T) ** 2
        power = power[::2] + power[1::2]
        noise = np.quantile(power[:, ::5], _NOISE_QUANTILE, axis=1, keepdims=True).astype(np.float32)
        level = np.log(power + _NOISE_WEIGHT * noise + _FLOOR)
        change = level[:, _CHANGE:] - level[:, :-_CHANGE]
        change -= ndimage.uniform_filter1d(change, _NEIGHBOURS, axis=0)
        blocks.append((127 * np.tanh(2 * change)).astype(np.int8))
    return np.hstack(blocks)


def find_offset(first: np.ndarray, other: np.ndarray) -> Match:
    """Match two files' `sound_changes`."""
    whole = _peak(first, other)
    start, end = max(0, -whole.lag), min(other.shape[1], first.shape[1] - whole.lag)  # in the other file
    count = int(np.clip((end - start) // (_PART_S * _STEPS), 1, _MOST_PARTS))
    reach, lags, seconds = 2 * _width(end - start), [], []
    for left, right in pairwise(np.linspace(start, end, count + 1).astype(int).tolist()):
        part, begin, lag = other[:, left:right], max(0, left + whole.lag - reach), whole.lag
        near = _peak(first[:, begin : right + whole.lag + reach], part)
        if near.height >= max(_PART_Z, _SURE_RATIO * near.rival):
            lags.append(lag := begin + near.lag - left)
        elif (anywhere := _peak(first, part)).is_sure:  # one of the files was paused or cut
            lags.append(lag := anywhere.lag - left)
        seconds += _agreement(first[:, max(0, left + lag) :], part[:, max(0, -left - lag) :])
    # Steady drift can flatten the whole's peak, though most parts have one.
    is_sure = whole.is_sure or len(lags) > max(2, count / 2)
    # Two sessions may share a toy's tune. Their other sounds then disagree.
    is_sure &= sum(seconds) >= _AGREEING * len(seconds)
    lags += [whole.lag] * (whole.is_sure or not lags)
    spread = max(lags) - min(lags)
    if spread > reach:
        return Match(whole.lag / _STEPS, is_sure, spread / _STEPS)
    beyond = count / max(1, count - 1)  # the outer halves of the first and last parts
    return Match((min(lags) + spread / 2) / _STEPS, is_sure, spread * beyond / _STEPS)


def _agreement(first: np.ndarray, other: np.ndarray) -> list[bool]:
    """For each second in which both have more than steady noise, whether it is the same sound."""
    agrees = []
    for start in range(0, min(first.shape[1], other.shape[1]) - _STEPS + 1, _STEPS):
        one, two = (changes[:, start : start + _STEPS].ravel() / 127 for changes in (first, other))
        if min(powers := (one @ one, two @ two)) > _ACTIVE * len(one):
            agrees.append(bool(one @ two > _ALIKE * np.sqrt(np.prod(powers))))
    return agrees


def _width(steps: int) -> int:
    return round(_PEAK_S * _STEPS + _MOST_DRIFT * steps)


def _peak(first: np.ndarray, other: np.ndarray) -> _Peak:
    """The lag at which the two agree best, with its height and the next peak's in standard deviations."""
    before, after = other.shape[1] - 1, first.shape[1]
    size = fft.next_fast_len(before + after, real=True)

    def cross_spectrum(one: np.ndarray, two: np.ndarray) -> np.ndarray:
        return fft.rfft(one, size) * fft.rfft(two, size).conj()

    def by_lag(spectrum: np.ndarray) -> np.ndarray:
        return np.roll(fft.irfft(spectrum, size), before)[: before + after]

    spectrum, energies = np.zeros(size // 2 + 1, np.complex64), (np.zeros(after), np.zeros(before + 1))
    for bands in zip(first, other, strict=True):
        one, two = (band.astype(np.float32) for band in bands)
        spectrum += cross_spectrum(one, two)
        for energy, band in zip(energies, (one, two), strict=True):
            energy += band**2
    # By chance, a lag's sum varies with how much sound overlaps there. Very little of it proves nothing.
    variance = by_lag(cross_spectrum(*energies)) / len(first)
    heights = by_lag(spectrum) / (_DEPENDENCE * np.sqrt(np.maximum(variance, 0.01 * variance.max() + 1)))
    at, width = int(heights.argmax()), _width(min(before, after))
    rival = max(heights[: max(0, at - width)].max(initial=0), heights[at + width :].max(initial=0))
    return _Peak(at - before, float(heights[at]), float(rival))
