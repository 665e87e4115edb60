"""The interviewer's face at each step, from the scene video or from an OpenFace file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.faces.choice import FaceChoice
from dyadscope.gaze.clock import MAX_HOURS, require_filled
from dyadscope.gaze.columns import coordinates, refuse_rows
from dyadscope.gaze.regions import face_size
from dyadscope.gaze.sequence import RATE_HZ
from dyadscope.tables import read_table

OPENFACE_HEADER = ["frame", "success", "x_0", "y_67"]
FRAME_RATES = 1, 250  # timestamps that imply any other are not a video's

_COLUMNS = [f"{axis}_{point}" for point in range(68) for axis in "xy"]
_CLOCKS_AGREE = 0.01


@dataclass(frozen=True, eq=False)
class OpenFace:
    """One row for each face in each frame."""

    frames: np.ndarray  # from 0
    times: np.ndarray  # seconds on the video's clock
    fps: float
    face_ids: np.ndarray
    points: np.ndarray  # (rows, 68, 2) pixels; NaN where OpenFace found no face

    @property
    def found(self) -> np.ndarray:
        return ~np.isnan(self.points[:, 0, 0])

    def by_step(self, face: str = "only") -> np.ndarray:
        """(steps, 68, 2): the chosen face in the frame nearest each step's middle, or NaN if none is near."""
        rows = np.flatnonzero(self.found)
        places = np.column_stack([self.points[rows].mean(1), face_size(self.points[rows])])
        rows = rows[FaceChoice.parse(face).pick(self.frames[rows], self.face_ids[rows], places, self.fps)]
        rows = rows[np.argsort(self.times[rows], kind="stable")]
        middles = (np.arange(max(1, round((self.times.max() + 1 / self.fps) * RATE_HZ))) + 0.5) / RATE_HZ
        points = np.full((len(middles), 68, 2), np.nan, np.float32)
        if len(rows):
            shown = self.times[rows] + 0.5 / self.fps
            nearest = np.searchsorted((shown[1:] + shown[:-1]) / 2, middles)
            near = np.abs(shown[nearest] - middles) <= 0.5 / min(RATE_HZ, self.fps) + 1e-6
            points[near] = self.points[rows[nearest[near]]]
        return points


def read_openface(path: Path, fps: float | None = None) -> OpenFace:
    """`fps` is the video's frame rate, if known. It times a file whose own timestamps are wrong."""
    table = read_table(path, OPENFACE_HEADER, keep=["timestamp", "face_id", *_COLUMNS])
    require(
        "x_0" in table.columns or not table.has("z_0"),
        f"{path} has landmarks in millimetres only. Run OpenFace again with -2Dfp.",
    )
    require(len(table), f"{path} has no frames. Run OpenFace again.")
    frames = coordinates(table, "frame")
    refuse_rows(table, "frame", ~(frames >= 0), "Give the frame's number.")
    frames = (frames - min(frames.min(), 1)).astype(int)

    stamps = table.seconds("timestamp", "s") if table.has("timestamp") else np.full(len(frames), np.nan)
    order = np.argsort(frames, kind="stable")
    stamps[(stamps < 0) | (stamps > MAX_HOURS * 3600)] = np.nan
    span = stamps[order[-1]] - stamps[order[0]]
    implied = np.ptp(frames) / span if span > 1e-6 and (np.diff(stamps[order]) >= 0).all() else np.nan
    if FRAME_RATES[0] <= implied <= FRAME_RATES[1] and abs(implied / (fps or implied) - 1) <= _CLOCKS_AGREE:
        times, fps = stamps, float(implied)
    elif fps:
        times = frames / fps
    else:
        cause = "are missing or out of order" if np.isnan(implied) else f"imply {implied:.4g} frames a second"
        raise InputError(
            f"{path}: its timestamps {cause}, so only its frame numbers can time it, and no frame rate is "
            "known. Add the video, or write `video_fps:` in study.yaml."
        )
    require(times.max() <= MAX_HOURS * 3600, f"{path} lasts over {MAX_HOURS} hours. Check its frame column.")
    require_filled(np.append(0, times[order]), path)

    points = np.stack([coordinates(table, name).astype(np.float32) for name in _COLUMNS], 1).reshape(
        -1, 68, 2
    )
    found = table.numbers("success") == 1
    if (holed := found & np.isnan(points).any((1, 2))).any():
        raise InputError(f"{table.place(int(holed.argmax()))}: a landmark is empty. Run OpenFace again.")
    points[~(found & (face_size(points) >= 1))] = np.nan
    ids = table.categories("face_id")[1] if table.has("face_id") else np.zeros(len(frames), int)
    return OpenFace(frames - frames.min(), times, fps, ids, points)
