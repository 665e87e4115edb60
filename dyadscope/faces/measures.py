"""Head pose, place, and the shape of eyes and mouth, from a face mesh. Sides are the person's own."""

import numpy as np

from dyadscope.faces.models import LEFT_EYE_OUTER, RIGHT_EYE_OUTER
from dyadscope.media.probe import Box

# Each shape is how far one point lies from another along the head's own axis: 0 across, 1 down.
_SHAPES = {
    "right_eye_open": (145, 159, 1),
    "left_eye_open": (374, 386, 1),
    "right_brow_raise": (RIGHT_EYE_OUTER, 105, 1),
    "left_brow_raise": (LEFT_EYE_OUTER, 334, 1),
    "mouth_open": (14, 13, 1),
    "mouth_width": (291, 61, 0),
    "right_corner_lift": (13, 61, 1),
    "left_corner_lift": (13, 291, 1),
}
_FROM, _TO, _AXIS = np.array(list(_SHAPES.values())).T
_FOREHEAD, _CHIN = 10, 152

MEASURES = ("yaw", "pitch", "roll", "x", "y", "size", *_SHAPES)


def measure(points: np.ndarray, region: Box) -> np.ndarray:
    """The MEASURES of (468, 3) points.

    Angles are radians: yaw grows towards the picture's right, pitch upwards and roll clockwise. Place and
    size are shares of the region. Shapes are in units of the distance between the eyes' outer corners.
    """
    across, down = points[LEFT_EYE_OUTER] - points[RIGHT_EYE_OUTER], points[_CHIN] - points[_FOREHEAD]
    unit = np.linalg.norm(across)
    across = across / unit
    down = down - (down @ across) * across
    down /= np.linalg.norm(down)
    back = np.cross(across, down)
    pose = np.arctan2(-back[0], back[2]), np.arcsin(back[1]), np.arctan2(across[1], across[0])
    place = (points[:, :2].mean(0) - region[:2]) / region[2:]
    shapes = ((points[_FROM] - points[_TO]) * np.stack([across, down])[_AXIS]).sum(1) / unit
    return np.concatenate([pose, place, [unit / region[3]], shapes])
