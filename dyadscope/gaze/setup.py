"""What study.yaml says about reading a lab's gaze files and videos."""

from dataclasses import dataclass
from typing import Self

from dyadscope.errors import require
from dyadscope.faces.choice import FaceChoice
from dyadscope.gaze.regions import RADIUS
from dyadscope.settings import Settings, parse_number
from dyadscope.tables import ColumnMap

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
        FaceChoice.parse(face)
        radius, fps = settings.number("radius"), settings.number("video_fps")
        require(
            radius is None or 0 < radius <= 2, f"{settings.place}: radius is in face sizes, such as 0.25."
        )
        require(fps is None or fps > 0, f"{settings.place}: give video_fps above 0.")
        same = [text.lower() for text in settings.texts("video_on_screen")] == ["same"]
        place = () if same else _numbers(settings, "video_on_screen", "left, top, width, height")
        size = _numbers(settings, "video_size", "width, height")
        return cls(ColumnMap.of_settings(settings), face, radius or RADIUS, same, place, size, fps)


def _numbers(settings: Settings, key: str, form: str) -> tuple[float, ...]:
    numbers = tuple(parse_number(text, f"{settings.place}: {key}") for text in settings.texts(key))
    whole = len(numbers) == len(form.split()) and min(numbers[-2:]) > 0
    require(whole or not numbers, f"{settings.place}: write {key} as [{form}], in pixels.")
    return numbers
