"""Converting gaze from the tracker's screen and clock to the video's pixels and clock."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.gaze.columns import coordinates, labels
from dyadscope.gaze.samples import GazeSamples, Stimulus
from dyadscope.io.spelling import name_key
from dyadscope.io.tables import read_table
from dyadscope.media.probe import SUFFIXES

CALIBRATION_HEADER = ["screen_x", "screen_y", "video_x", "video_y"]

_WORST_FIT = 0.1  # of the calibration points' extent
_SAME_LENGTH_S = 2.0
_IN_STEP_S = 0.3


def rectangle_map(place: Sequence[float], size: Sequence[float]) -> np.ndarray:
    """The affine map (3, 2) for a video of `size` that is shown at left, top, width and height."""
    scale = np.divide(size, place[2:])
    return np.vstack([np.diag(scale), -scale * place[:2]])


def fitted_map(path: Path, participant: str) -> np.ndarray:
    """The least-squares affine map (3, 2) through calibration points, which may each name a participant."""
    table = read_table(path, CALIBRATION_HEADER)
    names, owner = labels(table, "participant")
    table = table.where(np.isin([name_key(name) for name in names], ["", name_key(participant)])[owner])
    pairs = np.column_stack([coordinates(table, column) for column in CALIBRATION_HEADER])
    if np.isnan(pairs).any():
        raise InputError(
            f"{table.place(int(np.isnan(pairs).any(1).argmax()))}: fill in all four coordinates."
        )
    screen, video = pairs[:, :2], pairs[:, 2:]
    for points in (screen, video):
        spread = np.linalg.svd(points - points.mean(0), compute_uv=False) if len(pairs) >= 3 else np.zeros(2)
        require(
            spread[1] > max(0.02 * spread[0], 1e-3),
            f"{path}: give three or more points that are not in one line, on the screen and in the video.",
        )
    affine = np.linalg.lstsq(np.column_stack([screen, np.ones(len(screen))]), video)[0]
    misses = np.hypot(*(apply_map(affine, screen) - video).T)
    require(
        misses.max() <= _WORST_FIT * np.ptp(video, axis=0).max(),
        f"{table.place(misses.argmax())}: this point lies {misses.max():.0f} pixels off the map that fits "
        "best. Correct or remove it.",
    )
    return affine


def apply_map(affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ affine[:2] + affine[2]


def media_of_video(samples: GazeSamples, stem: str | None, seconds: float) -> list[Stimulus]:
    """The stretches in which the export shows this video. Its name, its kind or its length singles it out."""
    shown: dict[Path, list[Stimulus]] = {}
    for media in samples.media:
        shown.setdefault(Path(name_key(media.name)), []).append(media)
    named = [own for name, own in shown.items() if stem and name.stem == name_key(stem)]
    videos = [own for name, own in shown.items() if name.suffix in SUFFIXES] or list(shown.values())
    as_long = [own for own in videos if abs(own[-1].end_s - own[0].start_s - seconds) <= _SAME_LENGTH_S]
    return next((found[0] for found in (named, videos, as_long) if len(found) == 1), [])


def time_on_screen(samples: GazeSamples, media: Sequence[Stimulus], seconds: float) -> tuple[np.ndarray, str]:
    """Find when the video starts and stops on the tracker's clock, and report any doubt."""
    span = np.array([media[0].start_s, media[-1].end_s]) if media else samples.time_s[[0, -1]]
    length = float(np.ptp(span))
    require(
        media or abs(length - seconds) <= _SAME_LENGTH_S,
        f"the gaze lasts {length:.1f} s and the video {seconds:.1f} s, and nothing says how they line "
        "up. In an `offset` column of participants.csv, give the second on the tracker's clock at which the "
        f"video starts. The first sample is at {span[0]:.3f}.",
    )
    in_doubt = abs(length - seconds) > (_SAME_LENGTH_S if media else _IN_STEP_S)
    return span, f"{length:.1f} s of gaze for {seconds:.1f} s of video" if in_doubt else ""


def through_media(
    points: np.ndarray, times: np.ndarray, media: Sequence[Stimulus], size: Sequence[float]
) -> np.ndarray:
    """Screen points (steps, ticks, 2) in the video's pixels, by where the video stood at each step's time."""
    stretch = np.searchsorted([later.start_s for later in media[1:]], times, "right")
    places = np.array([(one.left, one.top, one.width, one.height) for one in media])[stretch, None]
    scale = np.divide(size, places[..., 2:])
    return points * scale - scale * places[..., :2]
