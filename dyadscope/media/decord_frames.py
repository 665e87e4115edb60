"""Frames through decord, for the videos that it reads rightly. Its pixels are then the same as PyAV's."""

import sys
from collections.abc import Generator, Iterator
from functools import partial
from importlib.util import find_spec

from dyadscope.media.probe import Video, opened, picture_stream
from dyadscope.media.pyav_frames import PROGRESSIVE, Size, Timed

MAX_BYTES = 512 << 20  # decord reads ahead without limit, so all of a video's frames must fit in this


def timestamps(video: Video, size: Size) -> list[float] | None:
    """The time of each frame, if this is a short, plain H.264 MP4 or MOV and decord can be used."""
    if video.turn or not find_spec("decord") or _cuda_may_start():
        return None
    with opened(video.path) as container:
        stream = picture_stream(container)
        codec = stream.codec_context
        plain = (
            "mp4" in container.format.name
            and len(container.streams.video) == 1
            and codec.name == "h264"
            and codec.pix_fmt in ("yuv420p", "yuvj420p")
            and codec.field_order in PROGRESSIVE
            and (size[1] != codec.height or size[0] == codec.width)  # its scaler differs on width alone
            and 0 < stream.frames * size[0] * size[1] * 3 <= MAX_BYTES
        )
        if not plain:
            return None
        packets = [(packet.pts, packet.is_discard) for packet in container.demux(stream) if packet.size]
        if len(packets) != stream.frames or any(cut for _, cut in packets):  # trimmed without re-encoding
            return None
        return sorted(float(stamp * stream.time_base) - video.origin for stamp, _ in packets)


def frames(
    video: Video, size: Size, times: list[float], threads: int, otherwise: Iterator[Timed]
) -> Generator[Timed, None, None]:
    """Decode each frame. Where decord meets damage, the frames of `otherwise` take over."""
    import decord

    decord.logging.set_level(decord.logging.QUIET)
    done = 0
    try:
        path, (width, height) = str(video.path.resolve()), size
        reader = decord.VideoReader(path, width=width, height=height, num_threads=threads, fault_tol=0)
        for time in times:
            yield time, partial(list, [reader.next().asnumpy()])
            done += 1
    except (decord.DECORDError, decord._ffi.base.DECORDLimitReachedError, RuntimeError, StopIteration):
        yield from (frame for frame in otherwise if frame[0] >= times[done])


def _cuda_may_start() -> bool:
    """Importing decord before CUDA starts is known to crash the process."""
    torch = sys.modules.get("torch")
    return torch is None or (torch.cuda.is_available() and not torch.cuda.is_initialized())
