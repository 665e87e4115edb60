"""The one conversion between seconds and feature steps."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dyadscope.errors import require

_LEAST, _MOST = 1e-3, 1e7
_MOST_OVERLAP = 1024  # steps that share a frame


@dataclass(frozen=True)
class TimeGrid:
    """Step i is made from `frames` frames, starting at frame i × `stride`, and stands at their centre."""

    fps: float
    stride: float
    frames: float

    def __post_init__(self) -> None:
        require(
            all(_LEAST <= value <= _MOST for value in (self.fps, self.stride, self.frames))
            and self.frames <= _MOST_OVERLAP * self.stride,
            f"Steps of {self.frames:g} frames, every {self.stride:g} frames at {self.fps:g} a second, "
            "are out of range. Check num_frames, feat_stride and fps.",
        )

    @property
    def step_s(self) -> float:
        return self.stride / self.fps

    def to_seconds(self, steps: ArrayLike) -> np.ndarray:
        """The time of a position in steps. Whole numbers are step centres."""
        return (np.asarray(steps, dtype=float) * self.stride + self.frames / 2) / self.fps

    def to_steps(self, seconds: ArrayLike) -> np.ndarray:
        return (np.asarray(seconds, dtype=float) * self.fps - self.frames / 2) / self.stride

    def centres(self, steps: int) -> np.ndarray:
        return self.to_seconds(np.arange(steps))

    def spans(self, steps: int) -> np.ndarray:
        """(steps, 2): the seconds that lie nearer to each step than to any other."""
        return self.to_seconds(np.arange(steps)[:, None] + np.array([-0.5, 0.5]))

    def duration(self, steps: int) -> float:
        """Seconds from the start of the recording to the end of its last step."""
        return ((steps - 1) * self.stride + self.frames) / self.fps

    def steps_in(self, duration: float) -> int:
        """How many steps start within `duration` seconds."""
        return max(1, math.ceil(duration * self.fps / self.stride - 1e-6))

    def fits(self, steps: int, duration: float) -> bool:
        """Whether an extractor could have made `steps` steps of such a recording.

        Extractors pad or drop the last snippets, and durations are rounded, so a step or
        half a second of slack is allowed either way.
        """
        slack = max(1.0, 0.5 / self.step_s)
        unpadded = math.floor((duration * self.fps - self.frames) / self.stride) + 1
        padded = self.steps_in(duration)
        return min(unpadded, padded) - slack <= steps <= max(unpadded, padded) + slack

    def pooled(self, factor: int) -> "TimeGrid":
        """The grid after each `factor` steps are averaged into one."""
        return TimeGrid(self.fps, self.stride * factor, self.frames + self.stride * (factor - 1))
