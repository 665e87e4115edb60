"""Every face in a video, before anyone is chosen. It is cached, so another choice needs no second pass."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from dyadscope.faces.eyes import EYE_MEASURES
from dyadscope.faces.measures import MEASURES, MORE_SHAPES

FPS = 12.5  # at which faces are looked for
FRAMES_PER_EMBEDDING = 4
COLUMNS = (*MEASURES, *MORE_SHAPES, *EYE_MEASURES)


@dataclass(frozen=True, eq=False)
class Sightings:
    """A row for each face in each frame."""

    extent: np.ndarray  # the video's number of frames, and its displayed width and height
    frames: np.ndarray  # (n,)
    tracks: np.ndarray  # (n,) the same for as long as a face stays in sight
    places: np.ndarray  # (n, 3): x, y and size, in displayed pixels
    measures: np.ndarray  # (n, COLUMNS)
    embedded: np.ndarray  # (m,) the rows that have an embedding
    embeddings: np.ndarray  # (m, channels)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            return cls(**arrays)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.measures).all() and np.isfinite(self.embeddings).all())

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **vars(self))
