"""What a user may write for `face`: a number or a rule, for all cameras or for each."""

import re

from dyadscope.errors import InputError, require
from dyadscope.faces.choice import CHOICES, FaceChoice
from dyadscope.faces.tracker import MAX_FACES

UNANSWERED, NOBODY = "only", "none"

_CAMERA = re.compile(r"\b(video\w*)\s*[=:]", re.IGNORECASE)
_NUMBERS = [str(number + 1) for number in range(MAX_FACES)]


def parse_answer(text: str) -> FaceChoice:
    """One camera's answer. A number counts faces from the left."""
    if (word := text.strip().lower()) in (NOBODY, *_NUMBERS):
        return FaceChoice(word)
    try:
        return FaceChoice.parse(text)
    except InputError:
        raise InputError(
            f"{text!r} does not say which face to follow. Write its number, counted from the left, or one "
            f"of: {NOBODY}, {CHOICES}."
        ) from None


def answers_by_camera(text: str) -> dict[str, str]:
    """Read `video=1 video_side=none`. An answer that names no camera is filed under the empty name."""
    before, *parts = _CAMERA.split(text)
    require(not (parts and before.strip("{ ")), f"{text!r}: name each camera, as in video=1 video_side=2.")
    pairs = zip(parts[::2], parts[1::2], strict=True)
    answers = {camera.lower(): answer.strip(",;} ") for camera, answer in pairs} or {"": text}
    for answer in answers.values():
        parse_answer(answer)
    return answers


def answer_for(text: str, camera: str) -> str:
    answers = answers_by_camera(text)
    return answers.get(camera) or answers.get("", UNANSWERED)


def as_text(value: object) -> str:
    """The answer as one text, from a YAML value."""
    if isinstance(value, dict):
        return " ".join(f"{camera}={as_text(answer)}" for camera, answer in value.items())
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
