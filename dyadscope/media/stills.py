"""A few frames from far apart in a video, without decoding all that lies between them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dyadscope.media.extras import optional
from dyadscope.media.probe import Video, decoded, opened, picture_stream
from dyadscope.media.pyav_frames import renderer
from dyadscope.media.reader import read_frames

_INDEXED = ("mp4", "matroska")  # in other containers a seek can land on the wrong frame unnoticed


def read_stills(video: Video, times: Sequence[float]) -> list[np.ndarray]:
    """The frames that `read_frames` gives, to look at: they are not deinterlaced or checked for damage."""
    with opened(video.path) as container:
        if any(name in container.format.name for name in _INDEXED):
            found = [_seek(container, video.origin + time) for time in times]
            if all(frame is not None for frame in found):
                return [_upright(video, frame) for frame in found]
    return list(read_frames(video, times))


def read_glimpses(video: Video, count: int) -> Iterator[tuple[float, np.ndarray]]:
    """Up to `count` key frames from all through the video, each with its second. Quick in any format."""
    with opened(video.path) as container:
        stream, latest = picture_stream(container), -np.inf
        for time in (np.arange(count) + 0.5) / count * video.duration:
            container.seek(int((video.origin + time) / stream.time_base), stream=stream)
            frame = next((one for packet in container.demux(stream) for one in decoded(packet) or ()), None)
            if frame is not None and frame.time is not None and frame.time > latest:
                latest = frame.time
                yield frame.time - video.origin, _upright(video, frame)


def _upright(video: Video, frame: Any) -> np.ndarray:
    if video.turn:
        return renderer(video, [(video.width, video.height)], video.region(None), 1)(frame)[0]
    return frame.to_ndarray(format="rgb24", width=video.width, height=video.height)


def _seek(container: Any, time: float) -> Any:
    """None where the seek fails, or lands past `time`."""
    stream, shown = picture_stream(container), None
    try:
        container.seek(int(time / stream.time_base), stream=stream)
        for frame in container.decode(stream):
            if frame.time is None or frame.time > time + 0.001:
                break
            shown = frame
    except optional("av").FFmpegError:
        return None
    return shown
