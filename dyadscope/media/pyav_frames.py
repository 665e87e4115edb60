"""Every frame of any video, with its time, through PyAV."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from dyadscope.errors import require
from dyadscope.media.extras import optional
from dyadscope.media.probe import Box, Video, decoded, lacks_display_times, opened, picture_stream

log = logging.getLogger("dyadscope")

Size = tuple[int, int]  # width and height
Timed = tuple[float, Callable[[], Sequence[np.ndarray]]]  # seconds, and a call that makes the RGB arrays

MAX_DAMAGE_S = 1.0
ROUNDING_S = 0.001  # many containers round timestamps to a millisecond
PROGRESSIVE = (0, 1)  # FFmpeg's field orders: unknown, and progressive
_REORDERED = 17  # packets: H.264 decodes no frame further than this from its turn


def frames(
    video: Video, sizes: Sequence[Size], region: Box, threads: int, wanted: np.ndarray | None = None
) -> Generator[Timed, None, None]:
    """Frames that are on screen at none of the `wanted` seconds may be left out."""
    render = renderer(video, sizes, region, threads)
    with opened(video.path) as container:
        picture_stream(container).thread_count = threads
        picture_stream(container).thread_type = "AUTO"
        for frame in _deinterlaced(_decode(container, video, wanted), threads):
            yield frame.time - video.origin, partial(render, frame)


def renderer(
    video: Video, sizes: Sequence[Size], region: Box, threads: int
) -> Callable[[Any], list[np.ndarray]]:
    """A function that gives the region of a decoded frame, upright and in RGB, at each size."""
    left, top, width, height = region
    steps = list(video.turn)
    if (width, height) != (video.width, video.height):  # in shares, since stored pixels need not be square
        across, down = f"*iw/{video.width})", f"*ih/{video.height})"
        steps.append(
            f"crop=round({width}{across}:round({height}{down}:round({left}{across}:round({top}{down}:exact=1"
        )
    scalers = [
        _Filters([*steps, f"scale={across}:{down}:flags=bilinear", "format=rgb24"], threads)
        for across, down in sizes
    ]
    return lambda frame: [scaler.apply(frame)[-1].to_ndarray() for scaler in scalers]


def _decode(container: Any, video: Video, wanted: np.ndarray | None) -> Iterator[Any]:
    """Frames in display order, each with a timestamp. Slight damage gets a warning, and more is refused."""
    stream, in_order = picture_stream(container), lacks_display_times(container)
    period = round(1 / (video.fps * stream.time_base))
    stamps: deque[int] = deque()
    damaged: list[float] = []
    expected, started = round(video.origin / stream.time_base), False
    for packet in _packets(container, video, wanted):
        batch = decoded(packet)
        if batch is None and started:  # a stream may well begin in the middle of a group of frames
            damaged.append(float(expected * stream.time_base) - video.origin)
        elif batch is not None and in_order and packet.dts is not None:
            stamps.append(packet.dts)
        for frame in batch or ():
            if in_order:
                # A packet that gave no frame, such as a skipped one, must not hold back those after it.
                while len(stamps) > len(batch or ()) + stream.codec_context.reorder_depth and packet.size:
                    stamps.popleft()
                frame.pts = stamps.popleft() if stamps else None
            frame.pts = expected if frame.pts is None else frame.pts
            frame.time_base = stream.time_base
            expected, started = frame.pts + period, True
            if frame.is_corrupt:
                damaged.append(frame.time - video.origin)
            yield frame
        if len(damaged) > MAX_DAMAGE_S * video.fps:
            break
    if damaged:
        found = f"{video.path} has damaged frames, the first at {damaged[0]:.1f} s"
        require(len(damaged) <= MAX_DAMAGE_S * video.fps, f"{found}. Copy it again, or cut that part out.")
        log.warning(f"{found} and {len(damaged)} in all. They are read as a player shows them.")


def _packets(container: Any, video: Video, wanted: np.ndarray | None) -> Iterator[Any]:
    """The picture's packets. The H.264 decoder is told to skip those that neither it nor `wanted` needs."""
    stream = picture_stream(container)
    codec, packets = stream.codec_context, container.demux(stream)
    timed = any(name in container.format.name for name in ("mp4", "matroska"))
    if wanted is None or not timed or codec.name != "h264" or codec.field_order not in PROGRESSIVE:
        yield from packets
        return
    coming, stamps, started = deque[Any](), deque[int](maxlen=2 * _REORDERED), False
    for latest in chain(packets, [None] * _REORDERED):
        coming.append(latest)
        if latest is not None and latest.size and latest.pts is not None and not latest.is_discard:
            stamps.append(latest.pts)
        if len(coming) > _REORDERED:
            packet, needed = coming.popleft(), True
            if packet.pts is not None and (later := [stamp for stamp in stamps if stamp > packet.pts]):
                shown = np.array([packet.pts, min(later)]) * float(stream.time_base) - video.origin
                first, stop = np.searchsorted(wanted, shown - ROUNDING_S + (-1e-6, 1e-6))
                needed = first < stop or not started  # the first frame stands for all time before it
            started |= packet.is_keyframe and not packet.is_discard
            codec.skip_frame = "DEFAULT" if needed else "NONREF"
            yield packet


def _deinterlaced(frames: Iterator[Any], threads: int) -> Iterator[Any]:
    """Each interlaced frame rebuilt from its first field, which is the one that has the frame's time."""
    yadif = _Filters(["yadif=mode=send_frame:deint=interlaced"], threads)
    for frame in frames:
        yield from yadif.apply(frame) if frame.interlaced_frame or yadif.graph else [frame]
    yield from yadif.flush()


class _Filters:
    """A chain of FFmpeg filters, built again when frames change shape, as those of webcam streams do."""

    def __init__(self, steps: Sequence[str], threads: int) -> None:
        self.steps, self.threads = steps, threads
        self.graph: Any = None
        self.source = ""

    def apply(self, frame: Any) -> list[Any]:
        source = (
            f"buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:pixel_aspect=1"
            f":time_base={frame.time_base}:colorspace={frame.colorspace}:range={frame.color_range}"
        )
        held = []
        if source != self.source:
            held = self.flush()
            self.graph, self.source = optional("av").filter.Graph(), source
            self.graph.threads = self.threads
            nodes = [self.graph.add(*step.split("=", 1)) for step in (source, *self.steps, "buffersink")]
            self.graph.link_nodes(*nodes).configure()
        return held + list(filtered(self.graph, frame))

    def flush(self) -> list[Any]:
        return list(filtered(self.graph, None)) if self.graph else []


def filtered(graph: Any, frame: Any) -> Iterator[Any]:
    """What a filter graph gives out after one more frame. None ends its input."""
    graph.push(frame)
    try:
        while True:
            yield graph.pull()
    except (BlockingIOError, EOFError):
        return
