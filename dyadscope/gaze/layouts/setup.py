"""What study.yaml says about reading a lab's gaze files and videos."""

import re
from dataclasses import dataclass
from typing import Self

from dyadscope.errors import InputError, require
from dyadscope.faces.choice import FaceChoice
from dyadscope.gaze.columns import FARTHEST
from dyadscope.gaze.preprocessing.landmarks import FRAME_RATES
from dyadscope.gaze.preprocessing.regions import RADIUS
from dyadscope.gaze.trackers.plain import ROLES
from dyadscope.io.study_settings import Settings, parse_number
from dyadscope.io.tables import ColumnMap

KEYS = ("columns", "unit", "face", "radius", "video_on_screen", "video_size", "video_fps")


@dataclass(frozen=True)
class Setup:
    columns: ColumnMap
    face: str  # which to follow, where there are several
    radius: float  # of a region, in face sizes
    same_pixels: bool  # whether the gaze is already in the video's pixels
    video_on_screen: tuple[float, ...]  # left, top, width and height, or empty
    video_size: tuple[float, ...]  # for landmarks that come without their video, or empty
    video_fps: float | None

    @classmethod
    def of_settings(cls, settings: Settings) -> Self:
        face = ",".join(settings.texts("face")) or "only"
        try:
            FaceChoice.parse(face)
            columns = ColumnMap.of_settings(settings)
            columns.allow(ROLES)
        except InputError as error:
            raise InputError(f"{settings.place}: {str(error).removeprefix(f'{settings.place}, ')}") from None
        radius, fps = settings.number("radius"), settings.number("video_fps")
        require(
            radius is None or 0 < radius <= 2, f"{settings.place}: radius is in face sizes, such as 0.25."
        )
        least, most = FRAME_RATES
        require(
            fps is None or least <= fps <= most, f"{settings.place}: give video_fps from {least} to {most}."
        )
        same = [text.lower() for text in settings.texts("video_on_screen")] == ["same"]
        place = () if same else _numbers(settings, "video_on_screen", "left, top, width, height")
        size = _numbers(settings, "video_size", "width, height")
        return cls(columns, face, radius or RADIUS, same, place, size, fps)


def _numbers(settings: Settings, key: str, form: str) -> tuple[float, ...]:
    texts = settings.texts(key)
    if len(texts) == 1:  # typed without brackets, as 640x480 or 640, 480
        texts = re.split(r"[ ,;x×]+", texts[0].strip("() "))
    numbers = tuple(parse_number(text, f"{settings.place}: {key}") for text in texts)
    whole = (
        len(numbers) == len(form.split()) and min(numbers[-2:]) >= 1e-3 and max(map(abs, numbers)) <= FARTHEST
    )
    require(whole or not numbers, f"{settings.place}: write {key} as [{form}], in pixels.")
    return numbers
