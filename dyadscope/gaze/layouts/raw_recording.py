"""One participant's raw files, and how they become a gaze sequence."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.gaze.columns import FARTHEST
from dyadscope.gaze.layouts.setup import Setup
from dyadscope.gaze.preprocessing import alignment
from dyadscope.gaze.preprocessing.equipment import Equipment
from dyadscope.gaze.preprocessing.landmarks import read_openface
from dyadscope.gaze.preprocessing.movement import movement_channels
from dyadscope.gaze.preprocessing.regions import REGIONS, locate
from dyadscope.gaze.preprocessing.sequence import RATE_HZ, GazeSequence, points_at, sample_at_ticks
from dyadscope.gaze.samples import GazeSamples
from dyadscope.io.cache import cached_arrays, file_digest
from dyadscope.io.weights import FACE_MODELS
from dyadscope.media.probe import Video, probe
from dyadscope.media.source import MAIN_VIDEO, Source
from dyadscope.threads import StopCheck

LANDMARKS = "landmarks"  # the name of an OpenFace file among a recording's sources


class Aligned(NamedTuple):
    """The steps in which both the tracker and the video ran."""

    first_step: int  # on the video's clock
    on_screen: np.ndarray  # (steps, ticks, 2)
    in_video: np.ndarray  # (steps, ticks, 2)
    landmarks: np.ndarray  # (steps, landmarks, 2)
    doubt: str  # empty unless the video's start was assumed


@dataclass(frozen=True, eq=False)
class RawRecording:
    name: str  # the participant's
    gaze: list[GazeSamples]  # more than one where the tracker was stopped and started
    setup: Setup
    cache: Path
    sources: dict[str, Source]  # the scene video and OpenFace's file; offsets are on the tracker's clock
    calibration: Path | None = None

    @property
    def video(self) -> Path | None:
        """The scene video's path."""
        return self.sources[MAIN_VIDEO].path if MAIN_VIDEO in self.sources else None

    @property
    def needs_face(self) -> bool:
        """Whether regions must be computed. Those that the lab has coded itself are used as they are."""
        return bool(self.sources) and self.gaze[0].regions is None

    def sequence(self, check_stop: StopCheck = lambda: None) -> GazeSequence:
        """Compute the participant's sequence, with regions from the cache where it has them."""
        equipment = Equipment.of_samples(self.gaze)
        if not self.needs_face:
            joined = GazeSequence.joined([GazeSequence.of_samples(samples) for samples in self.gaze])
            return replace(joined, equipment=equipment)
        first_step, on_screen, in_video, landmarks, doubt = self.aligned(check_stop)
        inputs = in_video, landmarks, self.setup.radius
        regions, relative = cached_arrays(self.cache, "regions", inputs, lambda: locate(*inputs), check_stop)
        lost = np.isnan(on_screen[..., 0]).mean(1)
        return GazeSequence(
            lost, regions, REGIONS, movement_channels(on_screen), relative, first_step, equipment, doubt
        )

    def aligned(self, check_stop: StopCheck = lambda: None) -> Aligned:
        require(
            len(self.gaze) == 1,
            f"there are {len(self.gaze)} gaze recordings and one video. In a `recording` column of "
            f"participants.csv, name one of: {', '.join(samples.recording for samples in self.gaze)}.",
        )
        (samples,), setup = self.gaze, self.setup
        video = probe(self.video) if self.video else None
        # What can be refused is refused before the minutes that faces take.
        require(self.calibration or setup.same_pixels or setup.video_on_screen or samples.media, _NO_MAP)
        fitted = alignment.fitted_map(self.calibration, self.name) if self.calibration else None
        source = self.sources.get(LANDMARKS) or self.sources[MAIN_VIDEO]
        landmarks = self._find_face(source, video, check_stop)
        seconds = video.duration if video else len(landmarks) / RATE_HZ
        media = alignment.media_of_video(samples, self.video.stem if self.video else None, seconds)
        span, start, doubt = samples.time_s[[0, -1]], source.offset, ""
        if start is None:
            span, doubt = alignment.time_on_screen(samples, media, seconds)
            start = float(span[0])

        first, stop = np.round((span - start) * RATE_HZ).clip(0, len(landmarks)).astype(int)
        require(
            stop - first >= max(1, min(len(landmarks), np.ptp(span) * RATE_HZ) / 2),
            f"the gaze runs from {samples.time_s[0]:.1f} to {samples.time_s[-1]:.1f} s on the tracker's "
            f"clock, and the video from {start:.1f} to {start + seconds:.1f} s, so most of it has no "
            "picture. Correct `offset` in participants.csv.",
        )
        points = points_at(samples, sample_at_ticks(samples.time_s, start + first / RATE_HZ, stop - first))

        stated = setup.video_size or (media[0].original_size if media else None)
        size = (video.width, video.height) if video else stated
        if fitted is not None:
            moved = alignment.apply_map(fitted, points)
        elif setup.same_pixels:
            moved = points
        elif not (setup.video_on_screen or media):
            shown = ", ".join(dict.fromkeys(one.name for one in samples.media))
            raise InputError(
                f"the export shows {shown}, and none is clearly this video. Give `offset` in "
                "participants.csv and `video_on_screen` in study.yaml, or export that video's part alone."
            )
        elif not size:
            raise InputError("nothing gives the video's size. Add the video, or `video_size` to study.yaml.")
        elif setup.video_on_screen:
            moved = alignment.apply_map(alignment.rectangle_map(setup.video_on_screen, size), points)
        else:
            moved = alignment.through_media(
                points, start + (np.arange(first, stop) + 0.5) / RATE_HZ, media, size
            )
        return Aligned(int(first), points, moved.clip(-FARTHEST, FARTHEST), landmarks[first:stop], doubt)

    def _find_face(self, source: Source, video: Video | None, check_stop: StopCheck) -> np.ndarray:
        is_openface, face = LANDMARKS in self.sources, source.face or self.setup.face
        fps = self.setup.video_fps or (video.fps if video else None)

        def find() -> tuple[np.ndarray]:
            if is_openface:
                return (read_openface(source.path, fps, video).by_step(face),)
            from dyadscope.faces.following import follow_face

            logging.getLogger("dyadscope").info(f"Searching {source.path} for the face.")
            models = [model.path() for model in FACE_MODELS]
            return (follow_face(replace(source, face=face), models, RATE_HZ, check_stop)[..., :2],)

        # What else the landmarks depend on: the video that times OpenFace's rows, or our own models.
        basis = [model.digest for model in FACE_MODELS]
        if is_openface:
            basis = [file_digest(video.path, self.cache)] if video else []
        inputs = file_digest(source.path, self.cache), basis, face, fps, *(source.crop or ())
        return cached_arrays(self.cache, "landmarks", inputs, find, check_stop)[0]


_NO_MAP = (
    "nothing says where the video stood on the tracker's screen. Export the media's position and size, or "
    "add calibration.csv, or write `video_on_screen: [left, top, width, height]` in study.yaml "
    "(`same`, if the gaze is in the video's pixels)."
)
