"""Where the eyes point and how open they are, from Google's iris model."""

import numpy as np

from dyadscope.faces.models import LEFT_EYE_OUTER, RIGHT_EYE_OUTER, Model, Window

# In eye widths. The irises' x grows towards the picture's right and y downwards, along the head's own axes.
EYE_MEASURES = tuple(
    f"{eye}_{name}" for eye in ("right", "left") for name in ("iris_x", "iris_y", "lids_apart")
)

_CORNERS = ((RIGHT_EYE_OUTER, 133), (362, LEFT_EYE_OUTER))  # from the picture's left to its right
_MARGIN = 2.3  # the model was trained on squares of this many eye widths
_OUTER, _INNER, _LOWER_LID, _UPPER_LID = 0, 8, 4, 12


class Eyes(Model):
    def __call__(self, frame: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The EYE_MEASURES of the face with these mesh points."""
        measures = []
        for mirrored, corners in enumerate(_CORNERS):  # the model knows one eye only
            first, second = points[list(corners), :2]
            (x, y), (across, down) = (first + second) / 2, second - first
            window = Window(x, y, _MARGIN * np.hypot(across, down), np.arctan2(down, across))
            eye, iris = (
                one.reshape(-1, 3)[:, :2] for one in self.run(frame, window, 0.0, mirrored=bool(mirrored))
            )
            width = max(np.linalg.norm(eye[_INNER] - eye[_OUTER]), 1.0)
            offset = (iris[0] - (eye[_INNER] + eye[_OUTER]) / 2) / width
            apart = (eye[_LOWER_LID, 1] - eye[_UPPER_LID, 1]) / width
            measures += [-offset[0] if mirrored else offset[0], offset[1], apart]
        return np.array(measures)
