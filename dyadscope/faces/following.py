"""One person's face through a whole video."""

from array import array
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from dyadscope.errors import InputError
from dyadscope.faces.choice import FaceChoice
from dyadscope.faces.models import POINTS
from dyadscope.faces.tracker import FaceTracker
from dyadscope.media.probe import Box, Video, probe
from dyadscope.media.reader import read_frames, scaled
from dyadscope.media.source import Source

MAX_SHORT_SIDE = 720  # larger frames are scaled down: the mesh sees a face at 192 pixels anyway


def follow_face(
    source: Source, models: Sequence[Path], fps: float = 5.0, each_frame: Callable[[], None] = lambda: None
) -> np.ndarray:
    """Find the mesh of the source's face, in the middle of each 1 / `fps` seconds.

    Returns (times, 468, 3): x, y and depth in displayed pixels, and NaN where the face is not found.
    `models` are the files of `FaceTracker`. `each_frame` may raise to end the search.
    """
    video = probe(source.path)
    follower = Follower(models, video, fps, source.face or "only", source.crop, np.ravel, POINTS * 3)
    for frame in read_frames(video, follower.times, follower.size, source.crop):
        each_frame()
        follower.add(frame)
    return follower.finish().reshape(-1, POINTS, 3)


class FaceView:
    """The size at which a video's frames are searched for faces."""

    def __init__(self, video: Video, crop: Box | None) -> None:
        self.region = left, top, width, height = video.region(crop)
        self.size = scaled(width, height, min(width, height, MAX_SHORT_SIDE))
        self._scale = np.array([width, height, width]) / (*self.size, self.size[0])
        self._corner = np.array([left, top, 0])

    def displayed(self, points: np.ndarray) -> np.ndarray:
        """x, y and depth or size, from such a frame's pixels to displayed ones."""
        return points * self._scale + self._corner


class Follower:
    """Takes the frames of `times` at `size`, and keeps `channels` values from `describe` for each face."""

    def __init__(
        self,
        models: Sequence[Path],
        video: Video,
        fps: float,
        face: str,
        crop: Box | None,
        describe: Callable[[np.ndarray], np.ndarray],
        channels: int,
    ) -> None:
        self._video, self._fps, self._describe, self._channels = video, fps, describe, channels
        self._choice, self._tracker = FaceChoice.parse(face), FaceTracker(models)
        video.region(self._choice.box)
        self._view = FaceView(video, crop)
        self.times, self.size = video.clock(fps), self._view.size
        self._frame = 0
        self._sightings = array("f")  # for each face in each frame: frame, track, x, y, size, then its values

    def add(self, frame: np.ndarray) -> None:
        for face in self._tracker(frame, self.times[self._frame]):
            place = self._view.displayed(np.array(face.window[:3]))
            values = self._describe(self._view.displayed(face.points))
            self._sightings.extend([self._frame, face.track, *place.tolist(), *values.tolist()])
        self._frame += 1

    def finish(self) -> np.ndarray:
        """(times, channels) for the chosen face, and NaN where it was not found."""
        chosen = np.full((len(self.times), self._channels), np.nan, np.float32)
        if self._sightings:
            table = np.asarray(self._sightings).reshape(-1, 5 + self._channels)
            (frames, tracks), places, values = table[:, :2].T.astype(int), table[:, 2:5], table[:, 5:]
            try:
                rows = self._choice.pick(frames, tracks, places, self._fps)
            except InputError as error:
                raise InputError(f"{self._video.path}: {error}") from None
            chosen[frames[rows]] = values[rows]
        return chosen
