"""What every stream has in common."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dyadscope.faces.sightings import Sightings
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.spool import Spool
from dyadscope.hardware import has_bf16
from dyadscope.media.probe import Box, Video
from dyadscope.media.pyav_frames import Size
from dyadscope.media.reader import scaled

SHORT_SIDE, SIDE = 256, 224  # networks see the middle 224 pixels of a frame that is scaled to 256

Encode = Callable[[list[Any]], torch.Tensor]


@dataclass(frozen=True)
class Job:
    """One video, as a stream is to read it."""

    video: Video
    crop: Box | None
    face: str
    steps: int  # on the settings' grid
    times: np.ndarray  # of the frames of that grid
    pool: Executor  # for work on single frames that releases the GIL
    folder: Path  # in the cache, for what is too large to keep in memory


class Sink:
    """Takes one video's frames at `times`, in order and at `size`. With no size it gets None at each time."""

    times: np.ndarray
    size: Size | None = None
    notice: str | None = None  # what the user should know about the result

    def add(self, frame: Any) -> None:
        raise NotImplementedError

    def finish(self) -> np.ndarray | Sightings | Spool:
        """(steps, channels), or the faces from which such streams are made."""
        raise NotImplementedError


class Stream:
    """A loaded model, which may serve several videos at once."""

    def __init__(self, settings: ExtractSettings, files: Sequence[Path], device: torch.device) -> None:
        self.settings, self.files, self.device = settings, files, device
        bf16 = has_bf16(device) if settings.precision == "auto" else settings.precision == "bf16"
        self.dtype = torch.bfloat16 if bf16 and device.type != "mps" else torch.float32
        self.load()

    def load(self) -> None:
        """Read `files`."""

    def open(self, job: Job) -> Sink:
        raise NotImplementedError

    def view(self, job: Job) -> Size:
        if self.settings.framing == "whole":
            return SIDE, SIDE
        return scaled(*job.video.region(job.crop)[2:], SHORT_SIDE)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


class Batches(Sink):
    """Calls `encode` on each `count` frames, and on those left at the end.

    The frames are those of the settings' grid, or one for each step at `times`.
    """

    def __init__(
        self, job: Job, size: Size, count: int, encode: Encode, times: np.ndarray | None = None
    ) -> None:
        self.times, steps = (job.times, job.steps) if times is None else (times, len(times))
        self.size, self._count, self._encode = size, count, encode
        self._waiting: list[Any] = []
        # One block for all steps. Small results kept among a network's large buffers make the heap grow.
        self._values, self._filled = np.empty((steps, 0), np.float16), 0

    def add(self, frame: Any) -> None:
        self._waiting.append(frame)
        if len(self._waiting) == self._count:
            self._flush()

    def finish(self) -> np.ndarray:
        if self._waiting:
            self._flush()
        return self._values[: self._filled]

    def _flush(self) -> None:
        values = self._encode(self._waiting).cpu().numpy()[: len(self._values) - self._filled]
        if not self._filled:
            self._values = np.empty((len(self._values), values.shape[1]), np.float16)
        self._values[self._filled :][: len(values)] = values
        self._waiting, self._filled = [], self._filled + len(values)


def middle(frame: np.ndarray, side: int = SIDE) -> np.ndarray:
    top, left = (max(0, (length - side) // 2) for length in frame.shape[:2])
    return frame[top : top + side, left : left + side]
