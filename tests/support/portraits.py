"""Frames that show Matplotlib's sample portrait, once or several times."""

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from videos import write_video

PORTRAIT = cv2.imread(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))[:440, 60:460, ::-1]
PICTURE = (0, 0, 640, 360)
SMALL, LARGE = (150, 200, 0.45), (470, 180, 0.7)


def scene(*faces):
    """Each face is the portrait at (x, y, scale, degrees clockwise), x and y being where its centre goes."""
    frame = np.full((360, 640, 3), 90, np.uint8)
    for face in faces:
        cv2.warpAffine(PORTRAIT, placing(*face), PICTURE[2:], frame, borderMode=cv2.BORDER_TRANSPARENT)
    return frame


def placing(x, y, scale, degrees):
    matrix = cv2.getRotationMatrix2D((200, 220), -degrees, scale)
    matrix[:, 2] += (x - 200, y - 220)
    return matrix


def swaying(path, seconds, *faces, fps=5, **options):
    """A video in which each face, given as x, y and scale, sways a little, as no picture on a wall does."""
    sway = 12 * np.sin(np.arange(round(seconds * fps)) * 3.1 / fps)
    frames = [scene(*((x + shift, y, scale, 0) for x, y, scale in faces)) for shift in sway]
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_video(path, frames, fps=fps, options={"g": str(fps), "preset": "ultrafast"}, **options)
