"""Google's BlazeFace detectors and face mesh, run by LiteRT."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Lock
from typing import NamedTuple

import numpy as np

from dyadscope.media.extras import optional

POINTS = 468
RIGHT_EYE_OUTER, LEFT_EYE_OUTER = 33, 263  # the person's own right and left

_MARGIN = 1.5  # the mesh was trained on squares this much larger than the face
_GREETING, _GREETED = Lock(), Event()


class Window(NamedTuple):
    """A square in a frame, in pixels, turned clockwise by `angle` radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def around(cls, points: np.ndarray) -> "Window":
        """Where to look for a face that had this mesh a moment ago."""
        across = points[LEFT_EYE_OUTER] - points[RIGHT_EYE_OUTER]
        low, high = points[:, :2].min(0), points[:, :2].max(0)
        x, y = ((low + high) / 2).tolist()
        return cls(x, y, _MARGIN * float((high - low).max()), float(np.arctan2(across[1], across[0])))

    def to_frame(self, pixels: int) -> np.ndarray:
        """The (2, 3) map from a picture of the window, `pixels` across, to the frame."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        turn = self.side / pixels * np.array([[cos, -sin], [sin, cos]])
        return np.column_stack([turn, (self.x, self.y) - turn.sum(1) * pixels / 2])

    def same_face(self, other: "Window") -> bool:
        return np.hypot(self.x - other.x, self.y - other.y) < max(self.side, other.side) / _MARGIN / 2


def cut_out(frame: np.ndarray, window: Window, pixels: int, pad: bool = False) -> np.ndarray:
    """An upright picture of the window. Beyond the frame it is black if `pad`, and else repeats the edge."""
    cv2, to_frame = optional("cv2"), window.to_frame(pixels)
    to_frame[:, 2] += to_frame[:, :2].sum(1) / 2 - 0.5  # OpenCV counts from pixel centres
    flags, border = (
        cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        cv2.BORDER_CONSTANT if pad else cv2.BORDER_REPLICATE,
    )
    return cv2.warpAffine(frame, to_frame, (pixels, pixels), flags=flags, borderMode=border)


@contextmanager
def _without_greeting() -> Iterator[None]:
    """LiteRT announces its first model on standard error, and has no setting against it."""
    with _GREETING, ExitStack() as stack:
        if not _GREETED.is_set():
            _GREETED.set()
            with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                stack.callback(os.close, stderr := os.dup(2))
                stack.callback(os.dup2, stderr, 2)
                os.dup2(nowhere.fileno(), 2)
        yield


class Model:
    def __init__(self, path: Path) -> None:
        self._runner = optional("ai_edge_litert.interpreter").Interpreter(str(path), num_threads=1)
        with _without_greeting():
            self._runner.allocate_tensors()
        (source,) = self._runner.get_input_details()
        self._input, self.pixels = source["index"], int(source["shape"][1])
        self._outputs = [output["index"] for output in self._runner.get_output_details()]

    def run(
        self, frame: np.ndarray, window: Window, low: float, pad: bool = False, mirrored: bool = False
    ) -> list[np.ndarray]:
        """The outputs for a window of the frame, whose values are scaled to run from `low` to 1."""
        picture = cut_out(frame, window, self.pixels, pad)[:, :: -1 if mirrored else 1]
        self._runner.set_tensor(self._input, picture[None] * np.float32((1 - low) / 255) + np.float32(low))
        self._runner.invoke()
        return [self._runner.get_tensor(output) for output in self._outputs]


class FaceDetector(Model):
    def __init__(self, path: Path, layers: Sequence[tuple[int, int]]) -> None:
        """`layers` gives the stride of each grid of anchors, and how many stand at each of its cells."""
        super().__init__(path)
        grids = []
        for stride, repeats in layers:
            line = np.arange(stride / 2, self.pixels, stride)
            grids.append(np.dstack(np.meshgrid(line, line)).reshape(-1, 2).repeat(repeats, axis=0))
        self._anchors = np.concatenate(grids)

    def __call__(self, frame: np.ndarray) -> list[Window]:
        """A window around each likely face, the likeliest first."""
        height, width, _ = frame.shape
        whole = Window(width / 2, height / 2, max(width, height))
        boxes, logits = self.run(frame, whole, -1.0, pad=True)
        to_frame, logits = whole.to_frame(self.pixels), logits.ravel()
        likely = np.flatnonzero(logits > 0)
        windows: list[Window] = []
        for index in likely[np.argsort(-logits[likely])]:
            centre, size, right_eye, left_eye = boxes[0, index, :8].reshape(4, 2)
            x, y = to_frame @ np.r_[self._anchors[index] + centre, 1]
            angle = np.arctan2(*(left_eye - right_eye)[::-1])
            window = Window(x, y, _MARGIN * size.max() * to_frame[0, 0], angle)
            if not any(window.same_face(other) for other in windows):
                windows.append(window)
        return windows


class Mesh(Model):
    def __call__(self, frame: np.ndarray, window: Window) -> np.ndarray | None:
        """(468, 3) points in pixels, with depth growing away from the camera, or None if it sees no face."""
        points, logit = self.run(frame, window, 0.0)
        if logit.item() <= 0:
            return None
        points, to_frame = points.reshape(POINTS, 3), window.to_frame(self.pixels)
        points[:, :2] = points[:, :2] @ to_frame[:, :2].T + to_frame[:, 2]
        points[:, 2] *= window.side / self.pixels
        return points
