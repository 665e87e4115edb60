"""The frame that is on screen at each given second, decoded in one pass with bounded memory."""

import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np

from dyadscope.errors import require
from dyadscope.media import decord_frames, pyav_frames
from dyadscope.media.probe import SLACK_S, Box, Video
from dyadscope.media.pyav_frames import ROUNDING_S, Size, Timed

log = logging.getLogger("dyadscope")

_LONG_GAP_S = 2.0


def scaled(width: int, height: int, short_side: int) -> Size:
    """The size of the same shape that has this short side, in even numbers."""
    factor = short_side / min(width, height)
    return 2 * round(width * factor / 2), 2 * round(height * factor / 2)


def read_frames(
    video: Video, times: Iterable[float], size: Size | None = None, crop: Box | None = None
) -> Iterator[np.ndarray]:
    """One upright RGB frame (height, width, 3) for each of the rising `times`, such as `video.clock(25)`.

    Before the first frame and after the last, that frame stands. A frame that is on screen at several
    times is the same array each time, so copy it before drawing on it.
    """
    for (frame,) in read_views(video, times, [size or video.region(crop)[2:]], crop):
        yield frame


def read_views(
    video: Video,
    times: Iterable[float],
    sizes: Sequence[Size],
    crop: Box | None = None,
    threads: int = 1,
    skip: bool = False,
) -> Generator[Sequence[np.ndarray], None, None]:
    """As `read_frames`, with each frame at several sizes.

    With `skip`, frames that are not needed may go undecoded, and so unchecked for damage.
    """
    times = np.fromiter(times, float) if skip else times
    source = pyav_frames.frames(
        video, sizes, video.region(crop), threads, np.asarray(times) if skip else None
    )
    if crop is None and len(sizes) == 1 and (stamps := decord_frames.timestamps(video, sizes[0])):
        source = decord_frames.frames(video, sizes[0], stamps, threads, otherwise=source)
    with closing(source):
        frames = _checked(source, video)
        (_, render), coming = next(frames), next(frames, None)
        views, previous = None, -np.inf
        for time in times:
            if time < previous:
                raise ValueError("Frames are read in one pass, so times must not fall.")
            while coming is not None and coming[0] <= time + ROUNDING_S:
                render, views, coming = coming[1], None, next(frames, None)
            views, previous = views or render(), time
            yield views


def _checked(frames: Iterator[Timed], video: Video) -> Iterator[Timed]:
    """Refuse a clock that runs backwards and a picture that stops early, and warn of long freezes."""
    latest, gap, gap_start, reach = None, 0.0, 0.0, 0.0
    for time, render in frames:
        if latest is not None:
            require(
                time > latest - SLACK_S,
                f"{video.path}: its clock jumps back from {latest:.1f} s to {time:.1f} s, as in files joined "
                "end to end. Convert it to one MP4, and code that.",
            )
        if time - reach > gap:
            gap, gap_start = time - reach, reach
        latest, reach = time, max(reach, time)
        yield time, render
    require(latest is not None, f"{video.path} is damaged: it has no whole frame. Copy it again.")
    if video.duration - reach > gap:
        gap, gap_start = video.duration - reach, reach
    if gap > _LONG_GAP_S:
        log.warning(f"{video.path} has no new frame for {gap:.1f} s from {gap_start:.1f} s: it is frozen.")
