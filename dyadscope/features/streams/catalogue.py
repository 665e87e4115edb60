"""Every stream, in the order of its channels. Nothing here imports a network."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from dyadscope.faces.sightings import FPS, FRAMES_PER_EMBEDDING
from dyadscope.features.hub import model_files
from dyadscope.io.weights import FACE_MODELS, I3D_FLOW, I3D_RGB, IRIS

SOUND_RATE = 25
LOUDNESS = slice(-12, -8)  # of sound_spectrum's channels: log10 of the mean square in each quarter of a step


class StreamSpec(NamedTuple):
    code: str | None  # the Stream, as module:class. None for one that is made from the SIGHTINGS
    options: tuple[str, ...]  # the settings that its values depend on, besides the time grid
    files: Callable[[Any], list[Path]]  # its weights, given the ExtractSettings
    # Steps a second, for a stream with a rate of its own. Its first channel is 1 where there is something to
    # see or hear, and all its channels are 0 elsewhere. The other streams follow `step` and `fps`.
    rate: float | None = None
    hears: bool = False


def _image_model(given: Any) -> list[Path]:
    return model_files(given.image_model)


def _audio_model(given: Any) -> list[Path]:
    return model_files(given.audio_model)


SIGHTINGS = StreamSpec(
    f"{__package__}.faces:Faces",
    ("precision", "image_model"),
    lambda given: [*_image_model(given), *(model.path() for model in (*FACE_MODELS, IRIS))],
    FPS,
)
_SHAPE = SIGHTINGS._replace(code=None, options=(*SIGHTINGS.options, "face"))
_EMBEDDING = _SHAPE._replace(rate=FPS / FRAMES_PER_EMBEDDING)

STREAMS = {
    "rgb": StreamSpec(f"{__package__}.motion:Rgb", ("framing", "precision"), lambda _: [I3D_RGB.path()]),
    "flow": StreamSpec(
        f"{__package__}.motion:Flow", ("framing", "precision", "flow"), lambda _: [I3D_FLOW.path()]
    ),
    "audio": StreamSpec(
        f"{__package__}.audio:Audio", ("precision", "audio_model", "downmix"), _audio_model, hears=True
    ),
    "image": StreamSpec(f"{__package__}.image:Image", ("framing", "precision", "image_model"), _image_model),
    "face": StreamSpec(
        f"{__package__}.face:FaceStream", ("face",), lambda _: [model.path() for model in FACE_MODELS]
    ),
    "face_shape": _SHAPE,
    "face_embedding": _EMBEDDING,
    "adult_shape": _SHAPE,
    "adult_embedding": _EMBEDDING,
    "relative_gaze": _SHAPE,
    "scene_motion": StreamSpec(f"{__package__}.scene:SceneMotion", (), lambda _: [], FPS),
    "scene_embedding": StreamSpec(
        f"{__package__}.scene:SceneEmbedding", ("precision", "image_model"), _image_model, FPS / 8
    ),
    "sound_spectrum": StreamSpec(f"{__package__}.sound:SoundSpectrum", (), lambda _: [], SOUND_RATE, True),
    "sound_embedding": StreamSpec(
        f"{__package__}.sound:SoundEmbedding", ("precision", "audio_model"), _audio_model, SOUND_RATE, True
    ),
}
DEFAULT_STREAMS = tuple(name for name, spec in STREAMS.items() if spec.rate)
