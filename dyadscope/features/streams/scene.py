"""The whole picture, uncropped: its coarse colours and movement, and its appearance to an image encoder."""

import numpy as np
import torch

from dyadscope.faces.following import FaceView
from dyadscope.features.streams.base import Batches, Encode, Job, Sink, Stream
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.features.streams.image import PatchEncoder
from dyadscope.media.extras import optional

_ACROSS, _DOWN, _CELL = 8, 6, 8  # the grid of colours and movement, and a cell's pixels
_PATCH, _PATCHES = 14, 72  # the encoder sees about this many squares of this side
_BATCH = 16
# Levels of 255 between a blank picture's darkest and lightest parts, which leaves room for a sensor's noise.
_BLANK = 6


class SceneMotion(Stream):
    def open(self, job: Job) -> Sink:
        before: list[np.ndarray] = []

        def encode(pictures: list[np.ndarray]) -> torch.Tensor:
            levels = np.stack([*(before or pictures[:1]), *pictures]).astype(np.float32) / 255
            before[:] = pictures[-1:]
            change = np.abs(np.diff(levels, axis=0)).mean(3, keepdims=True)
            colours, movement = (
                part.reshape(len(pictures), _DOWN, _CELL, _ACROSS, _CELL, -1)
                .mean((2, 4))
                .reshape(len(pictures), -1)
                for part in (levels[1:], change)
            )
            return _where_shown(pictures, torch.from_numpy(np.hstack([colours, np.sqrt(movement)])))

        return _Shrunk(job, "scene_motion", (_ACROSS * _CELL, _DOWN * _CELL), encode)


class SceneEmbedding(PatchEncoder):
    def open(self, job: Job) -> Sink:
        def encode(pictures: list[np.ndarray]) -> torch.Tensor:
            first, patches = self.encode(pictures)
            return _where_shown(pictures, torch.cat([first, patches.mean((1, 2))], 1))

        width, height = job.video.region(job.crop)[2:]
        down = int(np.clip(round((_PATCHES * height / width) ** 0.5), 3, _PATCHES // 3))
        return _Shrunk(job, "scene_embedding", (_PATCH * round(_PATCHES / down), _PATCH * down), encode)


class _Shrunk(Batches):
    """Shrinks the frames that the face tracker gets, since a second size would cost a second conversion."""

    def __init__(self, job: Job, stream: str, size: tuple[int, int], encode: Encode) -> None:
        times = job.video.clock(STREAMS[stream].rate or 0)
        super().__init__(job, FaceView(job.video, job.crop).size, _BATCH, encode, times)
        self._small = size

    def add(self, frame: np.ndarray) -> None:
        cv2, (width, height) = optional("cv2"), self._small
        coarse = cv2.resize(frame, (3 * width, 3 * height), interpolation=cv2.INTER_LINEAR)
        super().add(cv2.resize(coarse, self._small, interpolation=cv2.INTER_AREA))


def _where_shown(pictures: list[np.ndarray], values: torch.Tensor) -> torch.Tensor:
    """The values after a first channel that is 1, and all 0 for a picture of one colour."""
    cv2 = optional("cv2")
    cells = np.stack([cv2.resize(one, (16, 12), interpolation=cv2.INTER_AREA) for one in pictures])
    shown = torch.from_numpy(np.ptp(cells, axis=(1, 2)).max(1) > _BLANK)[:, None]
    return torch.cat([torch.ones(len(values), 1), values], 1) * shown
