"""Which sightings are the child's, and which the adult's."""

import numpy as np

from dyadscope.faces.choice import FaceChoice
from dyadscope.faces.sightings import FPS, Sightings


def child_and_adult(seen: Sightings, face: str) -> tuple[np.ndarray, np.ndarray]:
    """Each person's rows, at most one to a frame. The adult is the largest face that is not the child's."""
    child = FaceChoice.parse(face).pick(seen.frames, seen.tracks, seen.places, FPS)
    others = np.setdiff1d(np.arange(len(seen.frames)), child)
    others = others[np.argsort(-seen.places[others, 2], kind="stable")]
    return child, others[np.unique(seen.frames[others], return_index=True)[1]]
