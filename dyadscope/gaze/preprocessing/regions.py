"""From a gaze point and a face's landmarks to the paper's six regions."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dyadscope.gaze.preprocessing.sequence import LOST, NO_FACE, commonest
from dyadscope.io.text import read_json
from dyadscope.metrics.rates import defined_mean

# In the paper's order. Left and right are the interviewer's own, so the left eye is on the picture's right.
REGIONS = ("outside", "nose", "left eye", "right eye", "mouth", "jaw")
RADIUS = 0.25  # in face sizes: wide enough to leave no hole in a cheek

_STEPS_AT_ONCE = 256


class LandmarkScheme(NamedTuple):
    """Which landmarks make each region. `schemes.json` holds one for each count of landmarks."""

    regions: list[list[int]]  # for each of REGIONS but the first
    across: list[int]  # from ear to ear
    down: list[int]  # from between the eyes to the chin
    nose_tip: int


@cache
def scheme_of(landmarks: int) -> LandmarkScheme:
    scheme = read_json(Path(__file__).with_name("schemes.json"))[str(landmarks)]
    return LandmarkScheme(
        [scheme[name] for name in REGIONS[1:]], scheme["across"], scheme["down"], scheme["nose tip"]
    )


def face_size(landmarks: np.ndarray) -> np.ndarray:
    """(steps,) the face's width, or what its height implies when the head is turned aside."""
    scheme = scheme_of(landmarks.shape[1])
    width, height = (
        np.hypot(*(landmarks[:, a] - landmarks[:, b]).T) for a, b in (scheme.across, scheme.down)
    )
    return np.maximum(width, 1.15 * height)


def distances(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """(steps, points, 5): how far each region's nearest landmark is, in face sizes.

    `points` is (steps, points, 2) and `landmarks` is (steps, landmarks, 2), in the same pixels.
    """
    regions = scheme_of(landmarks.shape[1]).regions
    used, firsts = np.concatenate(regions), np.cumsum([0, *map(len, regions[:-1])])
    squares = np.empty((*points.shape[:2], len(regions)), np.float32)
    for start in range(0, len(points), _STEPS_AT_ONCE):
        steps = slice(start, start + _STEPS_AT_ONCE)
        gaze, marks = points[steps, :, None].astype(np.float32), landmarks[steps, None, used]
        apart = (gaze[..., 0] - marks[..., 0]) ** 2 + (gaze[..., 1] - marks[..., 1]) ** 2
        squares[steps] = np.minimum.reduceat(apart, firsts, axis=2)
    return np.sqrt(squares) / face_size(landmarks)[:, None, None]


def nearest_region(apart: np.ndarray, radius: float) -> np.ndarray:
    return np.where(apart.min(-1) <= radius, apart.argmin(-1) + 1, 0)


def locate(
    points: np.ndarray, landmarks: np.ndarray, radius: float = RADIUS
) -> tuple[np.ndarray, np.ndarray]:
    """Each step's region, and its gaze relative to the face: x and y from the nose tip, then `distances`.

    `points` is (steps, ticks, 2). It is NaN where the gaze is lost, and `landmarks` where there is no face.
    """
    apart = distances(points, landmarks)
    looks = nearest_region(apart, radius)
    looks[np.isnan(landmarks[:, 0, 0])] = NO_FACE
    looks[np.isnan(points[..., 0])] = LOST
    from_nose = defined_mean(points, 1) - landmarks[:, scheme_of(landmarks.shape[1]).nose_tip]
    relative = np.hstack([from_nose / face_size(landmarks)[:, None], defined_mean(apart, 1)])
    return commonest(looks), relative.astype(np.float32)
