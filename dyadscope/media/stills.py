"""A few frames from far apart in a video, without decoding all that lies between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dyadscope.media.extras import optional
from dyadscope.media.probe import Video, opened, picture_stream
from dyadscope.media.reader import read_frames

_INDEXED = ("mp4", "matroska")  # in other containers a seek can land on the wrong frame unnoticed


def read_stills(video: Video, times: Sequence[float]) -> list[np.ndarray]:
    """The frames that `read_frames` gives, to look at: they are not deinterlaced or checked for damage."""
    with opened(video.path) as container:
        if not video.turn and any(name in container.format.name for name in _INDEXED):
            found = [_seek(container, video.origin + time) for time in times]
            if all(frame is not None for frame in found):
                return [
                    one.to_ndarray(format="rgb24", width=video.width, height=video.height) for one in found
                ]
    return list(read_frames(video, times))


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
