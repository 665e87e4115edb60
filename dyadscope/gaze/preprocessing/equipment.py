"""What a recording shows of the tracker and the screen that made it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dyadscope.gaze.samples import GazeSamples

_ENOUGH = 50_000  # samples of a recording


@dataclass(frozen=True)
class Equipment:
    """The sampling rate and coordinate scale of a recording.

    Lengths are in the tracker's units. What cannot be measured is NaN.
    """

    rate_hz: float = math.nan
    scale: float = math.nan  # the diagonal of the box that holds the middle 90 % of x and of y
    centre: float = math.nan  # how far that box's middle is from the origin
    noise: float = math.nan  # the lower quartile of distances between successive points that differ

    @classmethod
    def of_samples(cls, recordings: Sequence[GazeSamples]) -> Self:
        """Measure the equipment. The times must have passed `clock.checked_seconds`."""
        intervals = np.concatenate([np.diff(one.time_s) for one in recordings])
        intervals = intervals[intervals > 0]
        typical = np.median(intervals)
        # A mean, since whole milliseconds make the median interval at 300 Hz that of 333 Hz.
        rate_hz = float(1 / intervals[intervals <= 1.5 * typical + 0.0011].mean())
        tracks = [one.x + 1j * one.y for one in recordings if one.x is not None and one.y is not None]
        points = np.concatenate([[], *tracks])
        jumps = np.abs(np.diff(points))
        points, jumps = points[~np.isnan(points)], jumps[jumps > 0]
        if not len(jumps):
            return cls(rate_hz)
        noise = float(np.quantile(jumps, 0.25))
        points = points[:: 1 + len(points) // _ENOUGH]
        low, high = np.quantile([points.real, points.imag], [0.05, 0.95], axis=1)
        return cls(rate_hz, math.hypot(*high - low), math.hypot(*(high + low) / 2), noise)
