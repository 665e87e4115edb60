"""The two I3D streams: 1024 channels each, from snippets of 64 frames that do not overlap."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch

from dyadscope.errors import require
from dyadscope.features.i3d import GREY, I3D
from dyadscope.features.streams.base import SHORT_SIDE, SIDE, Batches, Job, Sink, Stream, middle
from dyadscope.video.extras import optional

SNIPPET = 64
MAX_FLOW = 20  # pixels a frame; the network was trained on flow clipped to this

_STILL = np.full((SIDE, SIDE, 2), GREY, np.float32)


class _Snippets(Stream):
    channels: int

    def load(self) -> None:
        self.network = I3D.load(self.files[0], self.channels, self.dtype).to(self.device)

    def encode(self, frames: list[np.ndarray], filler: np.ndarray) -> torch.Tensor:
        """The video's last snippet is filled out, as if its last frame stood still."""
        clip = torch.from_numpy(np.stack(frames + [filler] * (SNIPPET - len(frames))))
        return self.network(clip.to(self.device)[None], self.settings.step)[0]


class Rgb(_Snippets):
    channels = 3

    def open(self, job: Job) -> Sink:
        return Batches(
            self.view(job), SNIPPET, lambda frames: self.encode(list(map(middle, frames)), middle(frames[-1]))
        )


class Flow(_Snippets):
    channels = 2

    def load(self) -> None:
        super().load()
        self.cv2 = optional("cv2")
        self.cv2.setNumThreads(1)  # frames are too small to share out; whole frames go side by side instead
        require(
            self.settings.flow == "dis" or hasattr(self.cv2, "optflow"),
            "TV-L1 needs opencv-contrib-python-headless. Uninstall every OpenCV, then install that one.",
        )

    def open(self, job: Job) -> Sink:
        return _Pairs(self, job, lambda flows: self.encode([flow.result() for flow in flows], _STILL))

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(224, 224, 2) motion rightwards and downwards, as levels from 0 to 255."""
        if first is second:
            return _STILL
        cv2 = self.cv2
        if self.settings.flow == "dis":
            method = cv2.DISOpticalFlow_create(cv2.DISOpticalFlow_PRESET_FAST)
        else:
            method = cv2.optflow.DualTVL1OpticalFlow_create()
        greys = (cv2.cvtColor(middle(frame, SHORT_SIDE), cv2.COLOR_RGB2GRAY) for frame in (first, second))
        return middle(method.calc(*greys, None)).clip(-MAX_FLOW, MAX_FLOW) * (GREY / MAX_FLOW) + GREY


class _Pairs(Batches):
    """Starts on the flow from each frame to the next as soon as the next arrives."""

    def __init__(self, stream: Flow, job: Job, encode: Callable[[list[Future[Any]]], torch.Tensor]) -> None:
        super().__init__(stream.view(job), SNIPPET, encode)
        self._between, self._pool = stream.between, job.pool
        self._previous: Any = None

    def add(self, frame: Any) -> None:
        if self._previous is not None:
            super().add(self._pool.submit(self._between, self._previous, frame))
        self._previous = frame

    def finish(self) -> np.ndarray:
        self.add(self._previous)
        return super().finish()
