"""A picture to check by eye that the gaze, the face and the two clocks line up."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dyadscope.gaze.layouts.raw_recording import RawRecording
from dyadscope.gaze.preprocessing.regions import REGIONS, distances, face_size, nearest_region, scheme_of
from dyadscope.gaze.preprocessing.sequence import LOST, RATE_HZ, GazeSequence
from dyadscope.media.probe import probe
from dyadscope.media.stills import read_stills
from dyadscope.metrics.rates import defined_mean
from dyadscope.reports.plotting import COLOURS

_TINTS = to_rgba_array(
    ["none", *COLOURS[: len(REGIONS) - 1]], alpha=np.array([0, *[0.35] * (len(REGIONS) - 1)])
)
_MAP_PIXELS = 160
_MAP_REACH = 1.2  # face sizes from the nose


def alignment_picture(recording: RawRecording, sequence: GazeSequence, frames: int) -> bytes:
    """A JPEG of frames spread over the recording, then all of its gaze relative to the nose."""
    assert sequence.regions is not None and sequence.face is not None
    first_step, _, points, landmarks, _ = recording.aligned()
    tracked = np.flatnonzero(sequence.regions != LOST)
    tracked = tracked if len(tracked) else np.arange(len(sequence))
    steps = np.unique(tracked[((np.arange(frames) + 0.5) / frames * len(tracked)).astype(int)])
    times = (first_step + steps + 0.5) / RATE_HZ
    pictures = read_stills(probe(recording.video), times.tolist()) if recording.video else []

    rows = len(steps) // 3 + 1
    figure = Figure(figsize=(13, 3.6 * rows))
    figure.subplots_adjust(0.02, 0.16 / rows, 0.98, 1 - 0.1 / rows, wspace=0.14, hspace=0.15)
    for index, (step, time) in enumerate(zip(steps, times, strict=True), 1):
        axes = figure.add_subplot(rows, 3, index, xticks=[], yticks=[], aspect="equal")
        axes.invert_yaxis()
        _draw_face(axes, landmarks[step], recording.setup.radius)
        if pictures:
            frame = pictures[index - 1]
            axes.imshow(frame, zorder=0, extent=(0, frame.shape[1], frame.shape[0], 0))
            axes.set(xlim=(0, frame.shape[1]), ylim=(frame.shape[0], 0))
        axes.plot(*points[step].T, "-", color="red", linewidth=0.8)
        axes.plot(*defined_mean(points[step], 0), "o", markerfacecolor="red", markeredgecolor="white")
        axes.set_title(f"{time:.1f} s: {[*REGIONS, 'no face found', 'gaze lost'][sequence.regions[step]]}")

    axes = figure.add_subplot(rows, 3, len(steps) + 1, title="All gaze, in face sizes from the nose")
    found = landmarks[~np.isnan(landmarks[:, 0, 0])]
    if len(found):
        from_nose = found - found[:, scheme_of(found.shape[1]).nose_tip, None]
        _draw_face(
            axes, np.median(from_nose / face_size(found)[:, None, None], axis=0), recording.setup.radius
        )
    axes.plot(*sequence.face[:, :2].T, ".", color="red", markersize=3, alpha=0.5)
    axes.set(xlim=(-2, 2), ylim=(1.5, -1.5), aspect="equal")
    handles = [Patch(color=tint, label=name) for name, tint in zip(REGIONS[1:], _TINTS[1:], strict=True)]
    figure.legend(handles=handles, loc="lower center", ncols=len(handles))
    content = io.BytesIO()
    figure.savefig(content, format="jpg")
    return content.getvalue()


def _draw_face(axes: Axes, landmarks: np.ndarray, radius: float) -> None:
    if np.isnan(landmarks).any():
        return
    scheme, reach = scheme_of(len(landmarks)), (_MAP_REACH + radius) * face_size(landmarks[None])[0]
    x, y = np.linspace(landmarks[scheme.nose_tip] - reach, landmarks[scheme.nose_tip] + reach, _MAP_PIXELS).T
    grid = np.stack(np.meshgrid(x, y), -1).reshape(1, -1, 2)
    regions = nearest_region(distances(grid, landmarks[None]), radius).reshape(_MAP_PIXELS, _MAP_PIXELS)
    axes.imshow(_TINTS[regions], zorder=1, extent=(x[0], x[-1], y[-1], y[0]))
    axes.plot(*landmarks[np.concatenate(scheme.regions)].T, ".", color="black", markersize=1.5)
