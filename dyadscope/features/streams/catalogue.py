"""Every stream, in the order of its channels. Nothing here imports a network."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from dyadscope.features.hub import model_files
from dyadscope.io.weights import FACE_MODELS, I3D_FLOW, I3D_RGB


class StreamSpec(NamedTuple):
    code: str  # the Stream, as module:class
    options: tuple[str, ...]  # the settings that its values depend on, besides the time grid
    files: Callable[[Any], list[Path]]  # its weights, given the ExtractSettings


STREAMS = {
    "rgb": StreamSpec(f"{__package__}.motion:Rgb", ("framing", "precision"), lambda _: [I3D_RGB.path()]),
    "flow": StreamSpec(
        f"{__package__}.motion:Flow", ("framing", "precision", "flow"), lambda _: [I3D_FLOW.path()]
    ),
    "audio": StreamSpec(
        f"{__package__}.audio:Audio",
        ("precision", "audio_model", "downmix"),
        lambda given: model_files(given.audio_model),
    ),
    "image": StreamSpec(
        f"{__package__}.image:Image",
        ("framing", "precision", "image_model"),
        lambda given: model_files(given.image_model),
    ),
    "face": StreamSpec(
        f"{__package__}.face:FaceStream", ("face",), lambda _: [model.path() for model in FACE_MODELS]
    ),
}
