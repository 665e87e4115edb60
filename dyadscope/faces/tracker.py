"""Following every face from frame to frame."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dyadscope.faces.models import FaceDetector, Mesh, Window

MAX_FACES = 6
_SEARCH_EVERY_S = 0.19  # a face that enters is found within this time
# While every face of the last half minute is in sight, a thrifty tracker searches this seldom.
_CALM_EVERY_S, _REMEMBERED_S, _FIRST_S = 0.79, 30.0, 2.0
_SETTLED = 0.06  # the mesh is fitted again if it lies further off its window than this share of the side
_REFITS = 3


class Face(NamedTuple):
    track: int  # the same for as long as the face stays in sight
    points: np.ndarray  # (468, 3), in pixels of the frame
    window: Window


class FaceTracker:
    """Fits the mesh where each face last was, and runs the costlier detectors only a few times a second."""

    def __init__(self, models: Sequence[Path], thrifty: bool = False) -> None:
        """`models` are the files of `weights.FACE_MODELS`."""
        near, far, mesh = models
        self._near, self._far = FaceDetector(near, [(8, 2), (16, 6)]), FaceDetector(far, [(4, 1)])
        self._mesh = Mesh(mesh)
        self._tracks = count()
        self._faces: list[Face] = []
        self._frame: np.ndarray | None = None
        self._searched, self._thrifty = -np.inf, thrifty
        self._last_with = [-np.inf] * (MAX_FACES + 2)  # the last time with at least each number of faces

    def __call__(self, frame: np.ndarray, time: float) -> list[Face]:
        """The faces in the next RGB frame, which is shown at `time` seconds."""
        if frame is self._frame:
            return self._faces
        faces: list[Face] = []
        for face in self._faces:
            self._fit(frame, face.window, face.track, faces)
        missing = not faces or time - self._last_with[len(faces) + 1] < _REMEMBERED_S
        every_s = _CALM_EVERY_S if self._thrifty and time > _FIRST_S and not missing else _SEARCH_EVERY_S
        if len(faces) < len(self._faces) or time - self._searched >= every_s:
            self._searched = time
            faces = self.search(frame, faces)
        self._frame, self._faces = frame, faces
        self._last_with[: len(faces) + 1] = [time] * (len(faces) + 1)
        return faces

    def search(self, frame: np.ndarray, known: Sequence[Face] = ()) -> list[Face]:
        """The known faces, and those that the detectors find besides."""
        faces = list(known)
        for detector in (self._far, self._near):
            for window in detector(frame):
                if len(faces) < MAX_FACES and not any(window.same_face(face.window) for face in faces):
                    self._fit(frame, window, next(self._tracks), faces)
            if faces:
                break
        return faces

    def _fit(self, frame: np.ndarray, window: Window, track: int, faces: list[Face]) -> None:
        """Add the face in the window to `faces`, unless there is none or it is there already."""
        for _ in range(_REFITS):
            points = self._mesh(frame, window)
            if points is None:
                break
            before, window = window, Window.around(points)
            if np.abs(np.subtract(window[:3], before[:3])).max() < _SETTLED * window.side:
                break
        if points is not None and not any(window.same_face(face.window) for face in faces):
            faces.append(Face(track, points, window))
