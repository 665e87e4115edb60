"""One media file of a recording, and how to read it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from dyadscope.media.probe import Box, Video, probe, probe_sound

# Names among a recording's sources. Further cameras are video_<name>, and further recorders audio_<name>.
MAIN_VIDEO, MAIN_SOUND = "video", "audio"


def is_sound(name: str) -> bool:
    """Whether the source of this name is used for its sound alone."""
    return name.partition("_")[0] == MAIN_SOUND


def main_name(names: Collection[str]) -> str:
    """The source that sets a recording's clock and duration."""
    return MAIN_VIDEO if MAIN_VIDEO in names else MAIN_SOUND


def probe_source(name: str, path: Path) -> Video:
    """Read a file's properties. A camera's must have a picture, and a recorder's must have sound."""
    return probe_sound(path) if is_sound(name) else probe(path)


@dataclass(frozen=True)
class Source:
    path: Path
    crop: Box | None = None
    face: str | None = None  # which face to follow, if not the one that the settings choose
    offset: float | None = None  # the second on the recording's clock at which the file starts, if stated
    # In a study: its name there, and the file in which `face` is answered for all recordings.
    camera: str = field(default=MAIN_VIDEO, compare=False)
    study_file: Path | None = field(default=None, compare=False)
    is_only_camera: bool = field(default=True, compare=False)
