"""The child's face in each step: the share of frames that show it, then each measure's mean and spread."""

import numpy as np

from dyadscope.faces.following import Follower
from dyadscope.faces.measures import MEASURES, measure
from dyadscope.faces.tracker import FaceTracker
from dyadscope.features.streams.base import Job, Sink, Stream


class FaceStream(Stream):
    def load(self) -> None:
        FaceTracker(self.files)  # each video gets its own; this one finds a missing library before any starts

    def open(self, job: Job) -> Sink:
        return _FaceSink(self, job)


class _FaceSink(Sink):
    def __init__(self, stream: FaceStream, job: Job) -> None:
        region, self._step = job.video.region(job.crop), stream.settings.stored_step
        self._follower = Follower(
            stream.files,
            job.video,
            stream.settings.fps,
            {"1": "left", "2": "right"}.get(job.face, job.face),
            job.crop,
            lambda points: measure(points, region),
            len(MEASURES),
        )
        self.times, self.size = job.times, self._follower.size

    def add(self, frame: np.ndarray) -> None:
        self._follower.add(frame)

    def finish(self) -> np.ndarray:
        """Means and spreads are over the frames that show the face, and 0 in a step where none does."""
        values = self._follower.finish().astype(float)
        found, values = ~np.isnan(values[:, :1]), np.nan_to_num(values)
        if not found.any():
            self.notice = "The chosen face is never found, so the face features are all 0"
        firsts = np.arange(0, len(values), self._step)
        frames, seen, sums, squares = (
            np.add.reduceat(part, firsts, dtype=float)
            for part in (np.ones_like(found), found, values, values**2)
        )
        means = sums / seen.clip(1)
        return np.hstack([seen / frames, means, np.sqrt((squares / seen.clip(1) - means**2).clip(0))])
