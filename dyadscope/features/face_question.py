"""Asking, once for a study, which of the faces in view is the child's."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from dyadscope.errors import InputError, listed
from dyadscope.faces.answers import NOBODY
from dyadscope.faces.choice import distance
from dyadscope.faces.following import FaceView
from dyadscope.faces.pictures import Still, contact_sheet, stills_of
from dyadscope.faces.sightings import Sightings
from dyadscope.faces.tracker import FaceTracker
from dyadscope.io.storage import write_bytes
from dyadscope.io.weights import FACE_MODELS
from dyadscope.media.extras import optional
from dyadscope.media.probe import probe
from dyadscope.media.source import MAIN_VIDEO, Source
from dyadscope.media.stills import read_glimpses

PICTURE = "which-face.jpg"

_SHOWN = 12  # videos of each camera
_GLIMPSES, _MOST_GLANCES = 8, 60  # stills of a video, and videos
_SHORT_S = 20.0  # a shorter video is extracted sooner than it is worth a glance


class FaceQuestion:
    """Collects the videos that show several people while nothing says who is the child."""

    def __init__(self) -> None:
        self.stills: dict[Source, list[Still]] = {}
        self._glances = 0

    def __bool__(self) -> bool:
        return bool(self.stills)

    def add(self, source: Source, seen: Sightings, people: Sequence[np.ndarray]) -> None:
        """`people` are the rows of each, from the left."""
        shown = sum(other.camera == source.camera for other in self.stills) < _SHOWN
        numbered = {str(number): rows for number, rows in enumerate(people, 1)}
        self.stills[source] = stills_of(probe(source.path), seen, numbered, 1) if shown else []

    def glance(self, source: Source) -> None:
        """Add a video if a few stills of it show several people, so as to ask before hours of work."""
        with suppress(InputError):  # extraction reports what is wrong with a video
            if self._glances >= _MOST_GLANCES or (video := probe(source.path)).duration < _SHORT_S:
                return
            self._glances += 1
            found = [
                (time, frame, self._places(frame, FaceView(video, source.crop)))
                for time, frame in read_glimpses(video, _GLIMPSES)
            ]
            everywhere = np.concatenate([np.zeros((0, 3)), *(places for *_, places in found)])
            crowded = []
            for time, frame, places in found:
                # A picture on the wall has the very same place each time, and a false detection is small.
                faces = [
                    place
                    for place in places
                    if (distance(everywhere, place) < 0.03).sum() <= len(found) / 2
                    and place[2] > places[:, 2].max() / 3
                ]
                if len(faces) > 1:
                    marks = {
                        str(n): place for n, place in enumerate(sorted(faces, key=lambda one: one[0]), 1)
                    }
                    crowded.append(Still(f"{source.path.name}, {time:.0f} s", frame, marks))
            if len(crowded) >= 3:
                self.stills[source] = crowded[:1]

    def picture(self) -> bytes:
        cameras = self._cameras
        shown = [
            still._replace(caption=f"{camera}: {still.caption}") if len(cameras) > 1 else still
            for camera, sources in cameras.items()
            for source in sources[:_SHOWN]
            for still in self.stills[source]
        ]
        return contact_sheet(shown)

    def text(self, picture: Path) -> str:
        cameras, first = self._cameras, next(iter(self.stills))
        names = [source.path.name for source in chain(*zip_longest(*cameras.values())) if source]
        asked = (
            f"More than one person is in view in {listed(names, 3)}, and nothing says who is the child. "
            f"{picture} shows the faces, numbered from the left. "
        )
        if not first.study_file:
            return asked + "If the child is number 1, add --face 1 to the command."
        if all(source.face for source in self.stills):
            return asked + "The study's `face` says `only`. If the child is number 1, write 1 in its place."
        each = ", ".join(f"{camera}: 1" for camera in cameras)
        line = "face: 1" if first.is_only_camera else f"face: {{{each}}}"
        return asked + (
            f"If the child is number 1, write this line in {first.study_file}:\n\n    {line}\n\n"
            + f"Write {NOBODY} for a camera that shows only adults. " * (not first.is_only_camera)
            + "Where the number differs between recordings, write smallest if that is the child's, or give "
            "those recordings a `face` of their own. Nothing is extracted twice."
        )

    def ask(self, cache: Path) -> str:
        """Write the picture, and give the question."""
        write_bytes(cache / PICTURE, self.picture())
        return self.text(cache / PICTURE)

    @property
    def _cameras(self) -> dict[str, list[Source]]:
        names = sorted({source.camera for source in self.stills}, key=lambda one: (one != MAIN_VIDEO, one))
        return {name: [source for source in self.stills if source.camera == name] for name in names}

    @cached_property
    def _tracker(self) -> FaceTracker:
        return FaceTracker([model.path() for model in FACE_MODELS])

    def _places(self, frame: np.ndarray, view: FaceView) -> np.ndarray:
        cv2, (left, top, width, height) = optional("cv2"), view.region
        picture = cv2.resize(frame[top : top + height, left : left + width], view.size)
        windows = [face.window[:3] for face in self._tracker.search(picture)]
        return view.displayed(np.reshape(windows, (-1, 3)))
