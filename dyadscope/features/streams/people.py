"""The streams of the child's and the adult's faces, made from a video's sightings with no model."""

from collections.abc import Callable

import numpy as np

from dyadscope.faces.sightings import COLUMNS, FRAMES_PER_EMBEDDING, Sightings

_EYE_TURN = 2.3  # radians that an eye turns as its iris moves by one eye width: 28 mm on a radius of 12 mm


def shape(seen: Sightings, rows: np.ndarray) -> np.ndarray:
    """The measures of one person's face, and the direction of their gaze."""
    values = np.column_stack([seen.measures[rows], _gaze(seen, rows)])
    return _by_step(seen.frames[rows], values, seen.extent[0])


def embedding(seen: Sightings, rows: np.ndarray) -> np.ndarray:
    own = np.isin(seen.embedded, rows)
    steps = seen.frames[seen.embedded[own]] // FRAMES_PER_EMBEDDING
    return _by_step(steps, seen.embeddings[own], -(-seen.extent[0] // FRAMES_PER_EMBEDDING))


def relative_gaze(seen: Sightings, child: np.ndarray, adult: np.ndarray) -> np.ndarray:
    """Where each looks relative to the other's face, in the frames that show both."""
    frames, first, second = np.intersect1d(seen.frames[child], seen.frames[adult], return_indices=True)
    child, adult = child[first], adult[second]
    apart = (seen.places[adult, :2] - seen.places[child, :2]) / seen.places[child, 2:]
    distance = np.hypot(*apart.T).clip(min=1e-3)
    towards = apart / distance[:, None]
    columns = [*towards.T, np.log(distance), np.log(seen.places[adult, 2] / seen.places[child, 2])]
    for rows, (x, y) in ((child, towards.T), (adult, -towards.T)):
        right, down = _gaze(seen, rows).T
        along, across = right * x + down * y, down * x - right * y
        columns += [along, across, abs(across), along / np.hypot(along, across).clip(min=0.1)]
    return _by_step(frames, np.column_stack(columns), seen.extent[0])


STREAMS: dict[str, Callable[[Sightings, np.ndarray, np.ndarray], np.ndarray]] = {
    "face_shape": lambda seen, child, adult: shape(seen, child),
    "face_embedding": lambda seen, child, adult: embedding(seen, child),
    "adult_shape": lambda seen, child, adult: shape(seen, adult),
    "adult_embedding": lambda seen, child, adult: embedding(seen, adult),
    "relative_gaze": relative_gaze,
}


def _gaze(seen: Sightings, rows: np.ndarray) -> np.ndarray:
    """(rows, 2): radians to the picture's right and downwards, from the head's pose and both eyes."""
    value = dict(zip(COLUMNS, seen.measures[rows].T, strict=True))
    x, y = (_EYE_TURN * (value[f"right_iris_{axis}"] + value[f"left_iris_{axis}"]) / 2 for axis in "xy")
    cos, sin = np.cos(value["roll"]), np.sin(value["roll"])
    return np.column_stack([value["yaw"] + cos * x - sin * y, sin * x + cos * y - value["pitch"]])


def _by_step(steps: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    table = np.zeros((length, 1 + values.shape[1]), np.float16)
    table[steps, 0], table[steps, 1:] = 1, values
    return table
