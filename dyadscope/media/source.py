"""One media file of a recording, and how to read it."""

from dataclasses import dataclass
from pathlib import Path

from dyadscope.media.probe import Box

MAIN_VIDEO = "video"  # its name among a recording's sources


@dataclass(frozen=True)
class Source:
    path: Path
    crop: Box | None = None
    face: str | None = None  # which face to follow, if not the one that the settings choose
    offset: float | None = None  # the second on the recording's clock at which the file starts, if stated
