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
MORE_SHAPES = {
    "right_inner_brow_raise": (133, 107, 1),
    "left_inner_brow_raise": (362, 336, 1),
    "brows_apart": (336, 107, 0),
    "right_cheek_drop": (205, RIGHT_EYE_OUTER, 1),
    "left_cheek_drop": (425, LEFT_EYE_OUTER, 1),
    "nose_width": (327, 98, 0),
    "right_corner_drop": (61, RIGHT_EYE_OUTER, 1),
    "left_corner_drop": (291, LEFT_EYE_OUTER, 1),
    "upper_lip_drop": (0, 2, 1),
    "upper_lip_height": (13, 0, 1),
    "lower_lip_height": (17, 14, 1),
    "inner_mouth_width": (308, 78, 0),
    "jaw_drop": (152, 2, 1),
}
_FROM, _TO, _AXIS = np.array([*_SHAPES.values(), *MORE_SHAPES.values()]).T
_FOREHEAD, _CHIN = 10, 152

MEASURES = ("yaw", "pitch", "roll", "x", "y", "size", *_SHAPES)


def measure(points: np.ndarray, region: Box, more: bool = False) -> np.ndarray:
    """The MEASURES of (468, 3) points, and with `more` the MORE_SHAPES.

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
    return np.concatenate([pose, place, [unit / region[3]], shapes if more else shapes[: len(_SHAPES)]])
