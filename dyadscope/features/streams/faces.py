"""Finding every face in a video, with its shape, its eyes, and its appearance to an image encoder."""

from array import array

import numpy as np
import torch

from dyadscope.faces.eyes import Eyes
from dyadscope.faces.following import FaceView
from dyadscope.faces.measures import measure
from dyadscope.faces.models import cut_out
from dyadscope.faces.sightings import COLUMNS, FPS, FRAMES_PER_EMBEDDING, Sightings
from dyadscope.faces.tracker import FaceTracker
from dyadscope.features.streams.base import Job, Sink
from dyadscope.features.streams.image import PatchEncoder
from dyadscope.media.extras import optional

_SIDE = 112
_TIGHTER = 0.68  # than the mesh's window, so that the face fills the picture
_BATCH = 16
_EMBEDDED_FACES = 3  # in a frame, the largest first
# Top, bottom, left and right of the eyes and of the mouth, as shares of the picture.
_REGIONS = ((1 / 8, 4 / 8, 1 / 8, 7 / 8), (5 / 8, 7 / 8, 2 / 8, 6 / 8))


class Faces(PatchEncoder):
    def open(self, job: Job) -> Sink:
        return _FacesSink(self, job)

    def embed(self, pictures: list[np.ndarray]) -> np.ndarray:
        """The encoder's mean output over the eyes, beside that over the mouth."""
        _, patches = self.encode(pictures)
        bounds = (np.array(_REGIONS) * patches.shape[1]).round().astype(int)
        means = [patches[:, top:bottom, left:right].mean((1, 2)) for top, bottom, left, right in bounds]
        return torch.cat(means, 1).half().numpy()


class _FacesSink(Sink):
    def __init__(self, stream: Faces, job: Job) -> None:
        *detectors, iris = stream.files[-4:]
        self._stream, self._tracker, self._eyes = stream, FaceTracker(detectors, thrifty=True), Eyes(iris)
        self._video, self._view = job.video, FaceView(job.video, job.crop)
        self.times, self.size = job.video.clock(FPS), self._view.size
        self._frame, self._count = 0, 0
        self._table = array("f")  # for each sighting: frame, track, place, then its measures
        self._embedded: list[int] = []
        self._waiting: list[np.ndarray] = []
        self._embeddings = bytearray()

    def add(self, frame: np.ndarray) -> None:
        faces = sorted(self._tracker(frame, self.times[self._frame]), key=lambda face: -face.window.side)
        for rank, face in enumerate(faces):
            shapes = measure(self._view.displayed(face.points), self._view.region, more=True)
            place = self._view.displayed(np.array(face.window[:3]))
            self._table.extend(np.r_[self._frame, face.track, place, shapes, self._eyes(frame, face.points)])
            if self._frame % FRAMES_PER_EMBEDDING == FRAMES_PER_EMBEDDING // 2 and rank < _EMBEDDED_FACES:
                cv2 = optional("cv2")
                picture = cut_out(frame, face.window._replace(side=face.window.side * _TIGHTER), 2 * _SIDE)
                self._waiting.append(cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA))
                self._embedded.append(self._count)
            self._count += 1
        self._frame += 1
        if len(self._waiting) >= _BATCH:
            self._flush()

    def finish(self) -> Sightings:
        self._flush()
        table = np.asarray(self._table, np.float32).reshape(-1, 5 + len(COLUMNS))
        frames, tracks = table[:, :2].T.astype(int)
        extent = np.array([len(self.times), self._video.width, self._video.height])
        embeddings = np.frombuffer(self._embeddings, np.float16).reshape(
            -1, len(_REGIONS) * self._stream.width
        )
        return Sightings(
            extent, frames, tracks, table[:, 2:5], table[:, 5:], np.array(self._embedded, int), embeddings
        )

    def _flush(self) -> None:
        if self._waiting:
            self._embeddings += self._stream.embed(self._waiting).tobytes()
            self._waiting = []
