"""The interviewer's face at each step, from the scene video or from an OpenFace file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.faces.choice import FaceChoice
from dyadscope.gaze.columns import coordinates, refuse_rows
from dyadscope.gaze.preprocessing.clock import MAX_HOURS, require_filled
from dyadscope.gaze.preprocessing.regions import face_size
from dyadscope.gaze.preprocessing.sequence import RATE_HZ
from dyadscope.io.tables import read_table
from dyadscope.media.frame_times import frame_times
from dyadscope.media.probe import Video

OPENFACE_HEADER = ["frame", "success", "x_0", "y_67"]
FRAME_RATES = 1, 250  # timestamps that imply any other are not a video's

_COLUMNS = [f"{axis}_{point}" for point in range(68) for axis in "xy"]
_CLOCKS_AGREE = 0.01
_SLACK_FRAMES = 2  # by which two decoders may differ in counting a video
_SLACK_S = 0.5


@dataclass(frozen=True, eq=False)
class OpenFace:
    """An OpenFace file's landmarks, with a row for each face in each frame."""

    frames: np.ndarray  # from 0
    times: np.ndarray  # seconds on the video's clock
    ends: np.ndarray  # when each row's frame gives way to the next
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
        middles = (np.arange(max(1, round(self.ends.max() * RATE_HZ))) + 0.5) / RATE_HZ
        points = np.full((len(middles), 68, 2), np.nan, np.float32)
        if len(rows):
            starts, ends = self.times[rows], self.ends[rows]
            shown = (starts + ends) / 2
            nearest = np.searchsorted((shown[1:] + shown[:-1]) / 2, middles)
            near = np.abs(shown[nearest] - middles) <= 0.5 / RATE_HZ + 1e-6
            # A frame that outlasts a step, as before dropped ones, stands for as long as it is on screen.
            latest = np.searchsorted(starts, middles + 1e-6) - 1
            held = (latest >= 0) & (middles < ends[latest]) & ((ends - starts)[latest] > 1 / RATE_HZ)
            nearest, near = np.where(held, latest, nearest), near | held
            points[near] = self.points[rows[nearest[near]]]
        return points


def read_openface(path: Path, fps: float | None = None, video: Video | None = None) -> OpenFace:
    """Read an OpenFace file, timed by the frames of `video` if that is at hand.

    Otherwise its own timestamps time it, or the frame rate `fps` where those are wrong.
    """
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
    plausible = FRAME_RATES[0] <= implied <= FRAME_RATES[1]
    if video and (edges := _frame_edges(path, video, frames.max() + 1, implied if plausible else None)).size:
        times, ends, fps = edges[frames], edges[frames + 1], video.fps
    elif plausible and (video or abs(implied / (fps or implied) - 1) <= _CLOCKS_AGREE):
        times, ends, fps = stamps, stamps + 1 / implied, float(implied)
    elif fps:
        times, ends = frames / fps, (frames + 1) / fps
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
    return OpenFace(frames - frames.min(), times, ends, fps, ids, points)


def _frame_edges(path: Path, video: Video, count: int, stamped_fps: float | None) -> np.ndarray:
    """When each of `count` frames starts, and the last ends. OpenFace stamps them as if evenly spaced.

    Empty if OpenFace was run on a copy at another frame rate, for which its timestamps are right.
    """
    starts = frame_times(video)
    surplus, intervals = count - len(starts), np.diff(starts)
    fault = surplus > _SLACK_S * video.fps
    if stamped_fps and abs(surplus) > _SLACK_FRAMES:
        other_rate = abs(stamped_fps * video.duration / len(starts) - 1) > _CLOCKS_AGREE
        if (other_rate or surplus > 0) and abs(count / stamped_fps - video.duration) <= _SLACK_S:
            return np.empty(0)
        is_even = len(intervals) and intervals.max() < 1.5 * intervals.min()
        fault |= bool(is_even and abs(stamped_fps * intervals.mean() - 1) > _CLOCKS_AGREE)
    require(
        not fault,
        f"{path} runs to frame {count:,}, and does not fit {video.path}, which has {len(starts):,} frames in "
        f"{video.duration:.1f} s. Run OpenFace again, on that video.",
    )
    # A file often gives its last frame the nominal length, whatever the rate had become by then.
    end = max(video.duration, starts[-1] + min(intervals[-1:].sum(), 1 / RATE_HZ))
    return np.append(starts, end + np.arange(max(surplus, 0) + 1) / video.fps)
