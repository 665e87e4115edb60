"""What to extract, and on which time grid."""

import re
from dataclasses import dataclass
from typing import ClassVar

from dyadscope.errors import require, suggest
from dyadscope.faces.answers import answer_for, answers_by_camera
from dyadscope.features.streams.catalogue import DEFAULT_STREAMS, STREAMS
from dyadscope.media.source import Source
from dyadscope.timegrid import TimeGrid

DEFAULT_STEP = 8
CHOICES: dict[str, tuple[object, ...]] = {
    "step": (None, 1, 2, 4, 8, 16, 32, 64),
    "flow": ("dis", "tvl1"),
    "framing": ("centre", "whole"),
    "precision": ("auto", "bf16", "fp32"),
}


@dataclass(frozen=True, kw_only=True)
class ExtractSettings:
    """How features are made from videos and sound files.

    Args:
        streams: Which streams to make, such as face_shape,sound_spectrum or rgb,flow.
        step: Frames for each step: 1, 2, 4, 8, 16, 32 or 64. By default it follows the study's bout lengths,
            is 1 for loose files, and is 8 for rgb, flow, audio, image and face alone.
        fps: The frames a second that steps count in, whatever the video's own. I3D was trained at 25.
        flow: The optical flow method: dis, or tvl1, which I3D was trained on and is far slower.
        framing: What rgb, flow and image see: the centre, as I3D was trained, or the whole picture.
        image_model: The Hugging Face encoder of pictures.
        audio_model: The Whisper model that encodes sound.
        face: Which face is the child's, unless the study says: its number from the left, only, left, right,
            top, bottom, largest, smallest, none, or a box as left,top,width,height.
        precision: bf16, fp32, or auto for bf16 where the hardware has it.
    """

    streams: tuple[str, ...] | str = DEFAULT_STREAMS
    step: int | None = None
    fps: float = 25.0
    flow: str = "dis"
    framing: str = "centre"
    image_model: str = "facebook/dinov2-small"
    audio_model: str = "openai/whisper-tiny"
    face: str = "only"
    precision: str = "auto"
    downmix: ClassVar[str | None] = "mean"  # of the channels of sound: part of the recipe, and no option

    def __post_init__(self) -> None:
        typed = self.streams if isinstance(self.streams, str) else ",".join(self.streams)
        names = re.findall(r"[^\s,+]+", typed.lower())
        require(names, f"Name at least one stream: {', '.join(STREAMS)}.")
        for name in names:
            require(name in STREAMS, f"There is no stream {name!r}. {suggest(name, STREAMS)}")
        # One order and one spelling, so that equal settings give equal features.
        object.__setattr__(self, "streams", tuple(name for name in STREAMS if name in names))
        object.__setattr__(self, "fps", float(self.fps))
        for key, choices in CHOICES.items():
            value = getattr(self, key)
            require(
                value in choices,
                f"{key} is {value!r}. Choose from: {', '.join(map(str, filter(None, choices)))}.",
            )
        if not self.has_own_rates:
            object.__setattr__(self, "step", self.step or DEFAULT_STEP)
            require(self.stored_step == self.step, f"step is {self.step}. These streams take 4 or more.")
        require(1 <= self.fps <= 120, f"fps is {self.fps:g}. Choose a rate from 1 to 120.")
        for model in (self.image_model, self.audio_model):
            require(
                re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", model), f"Name a model as owner/model, not {model!r}."
            )
        answers_by_camera(self.face)

    @property
    def grid(self) -> TimeGrid:
        """The grid on which all streams are read. With no `step`, training averages its steps."""
        return TimeGrid(self.fps, self.step or 1, self.step or 1)

    @property
    def has_own_rates(self) -> bool:
        return any(STREAMS[name].rate for name in self.streams)

    @property
    def stored_step(self) -> int:
        """The step of the streams that have no rate of their own. I3D has none finer than 4."""
        return max(self.step or DEFAULT_STEP, 4)

    def face_of(self, source: Source) -> str:
        return source.face or answer_for(self.face, source.camera)

    def stored_grid(self, stream: str) -> TimeGrid:
        rate = STREAMS[stream].rate
        return TimeGrid(rate, 1, 1) if rate else TimeGrid(self.fps, self.stored_step, self.stored_step)


class FFmpegDownmix(ExtractSettings):
    """The settings behind an audio recipe that names no downmix, in which stereo is 3 dB louder than mono."""

    downmix = None
