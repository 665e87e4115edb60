"""When each of a video's frames is shown, for files that count in frames."""

import numpy as np

from dyadscope.media import pyav_frames
from dyadscope.media.probe import Video, opened, picture_stream

_ONE_FRAME_A_PACKET = ("mp4", "matroska")


def frame_times(video: Video) -> np.ndarray:
    """The second at which each frame appears, in order. The rate may vary, and frames may be dropped."""
    with opened(video.path) as container:
        if any(name in container.format.name for name in _ONE_FRAME_A_PACKET):
            stream = picture_stream(container)
            stamps = [
                packet.pts for packet in container.demux(stream) if packet.size and not packet.is_discard
            ]
            if None not in stamps:
                return np.sort(stamps) * float(stream.time_base) - video.origin
    return np.sort([time for time, _ in pyav_frames.frames(video, [], video.region(None), 1)])
