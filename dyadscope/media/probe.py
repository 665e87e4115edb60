"""Reading a media file's length, size and rate. As in a player, second 0 is where picture or sound starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.media.extras import optional
from dyadscope.media.truncation import lacks_bytes, promised_end
from dyadscope.timegrid import TimeGrid

Box = tuple[int, int, int, int]  # left, top, width and height, in displayed pixels

SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".gif"),
    *(".mpg", ".mpeg", ".mod", ".vob", ".ts", ".mts", ".m2ts", ".dv", ".mxf"),
)
SOUND_SUFFIXES = (".wav", ".flac", ".mp3", ".m4a", ".aac", ".ogg", ".opus", ".aif", ".aiff", ".wma")
MEDIA_SUFFIXES = (*SUFFIXES, *SOUND_SUFFIXES)
MAX_HOURS = 24
MAX_SIDE = 8192
SLACK_S = 0.25  # how far a header's duration may overshoot the last frame
_TAIL_S = 5.0
_PRIMING_S = 0.05  # sound that leads the picture by less than this is the padding that its encoder added

_OPTIONS = {
    # An AVI is read by its index. Counting its frames instead would move all that follows any damage.
    "fflags": "+sortdts",
    # Containers only. A playlist under a video's name could otherwise open other files or the network.
    "format_whitelist": "mov,matroska,avi,asf,mpeg,mpegts,mpegvideo,dv,flv,mxf,ogg,gif,"
    "wav,w64,flac,mp3,aac,aiff",
    "protocol_whitelist": "file",
}
# The signs of a display matrix's a, b, c and d, and the filters that have the same effect.
_TURNS = {
    (1, 0, 0, 1): (),
    (-1, 0, 0, 1): ("hflip",),
    (1, 0, 0, -1): ("vflip",),
    (-1, 0, 0, -1): ("hflip", "vflip"),
    (0, 1, 1, 0): ("transpose",),
    (0, 1, -1, 0): ("transpose", "hflip"),
    (0, -1, 1, 0): ("transpose", "vflip"),
    (0, -1, -1, 0): ("transpose", "hflip", "vflip"),
}


@dataclass(frozen=True)
class Video:
    path: Path
    duration: float  # seconds to the end of the last frame
    fps: float  # the average, where the rate varies
    width: int  # as displayed: upright, with square pixels; 0 for a sound file
    height: int
    has_audio: bool
    origin: float  # the file's own timestamp at second 0
    turn: tuple[str, ...]  # filters that stand a stored frame upright

    def clock(self, fps: float) -> np.ndarray:
        """The middle of each frame period of a fixed-rate copy of the video, in seconds."""
        grid = TimeGrid(fps, 1, 1)
        return grid.centres(grid.steps_in(self.duration))

    def region(self, crop: Box | None) -> Box:
        """The part of the picture that `crop` names, or all of it."""
        left, top, width, height = crop or (0, 0, self.width, self.height)
        require(
            0 <= left <= self.width - width and 0 <= top <= self.height - height and min(width, height) >= 2,
            f"{self.path}: the box {left},{top},{width},{height} does not lie in the picture, which is "
            f"{self.width} × {self.height}. Give left, top, width and height in displayed pixels.",
        )
        return left, top, width, height


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """A PyAV container whose errors name the file."""
    av = optional("av")
    require(path.is_file(), f"{path} is missing. Check the video's path.")
    try:
        with av.open(str(path.resolve()), container_options=_OPTIONS, metadata_errors="replace") as container:
            yield container
    except av.FFmpegError as error:
        kind, usual = ("sound file", "WAV") if path.suffix.lower() in SOUND_SUFFIXES else ("video", "MP4")
        raise InputError(
            f"{path} is cut short, damaged or not a {kind} ({error.strerror}). "
            f"Copy it again, or convert it to {usual}."
        ) from None


def picture_stream(container: Any) -> Any:
    return container.streams.best("video")


def decoded(packet: Any) -> list[Any] | None:
    """A packet's frames, or None if it is damaged."""
    try:
        return packet.decode()
    except optional("av").InvalidDataError:
        return None


def probe(path: Path) -> Video:
    """Read a video's properties. Refuses a file that is no video, or is shorter than its header says."""
    with opened(path) as container:
        stream = picture_stream(container)
        require(stream is not None and stream.codec_context, f"{path} has no picture. Name a video file.")
        largest = max(stream.width, stream.height)
        require(largest <= MAX_SIDE, f"{path} is over {MAX_SIDE} pixels across. Scale it down.")
        first = next((frame for packet in container.demux(stream) for frame in decoded(packet) or ()), None)
        if first is None:
            raise InputError(f"{path} is cut short or damaged: it has no whole frame. Copy it again.")
        origin = _start(stream, first.time or 0.0)
        sound_start = min((_start(each, origin) for each in container.streams.audio), default=origin)
        origin = sound_start if sound_start < origin - _PRIMING_S else origin
        fps = float(stream.average_rate or stream.guessed_rate or 25)
        turn = _turn(first, path)
        size = round(first.width * (stream.sample_aspect_ratio or 1)), first.height
        promised, kind = promised_end(container, stream), container.format.name
        estimate = origin + (container.duration or 0) / 1e6
        has_audio = bool(container.streams.audio)

    require(not lacks_bytes(path, kind), f"{path} is cut short. Copy it again, or convert it to MP4.")
    # Seeking is quick but not always possible, so a file is read whole before it is refused.
    picture_end, end = _ends(path, fps, near := (promised or estimate) - _TAIL_S)
    if picture_end < near + _TAIL_S / 2 or end < promised - SLACK_S:
        picture_end, end = _ends(path, fps)
    _require_whole(path, end - origin, promised - origin, max(SLACK_S, 2 / fps))
    if "mp4" in kind:  # its packets' lengths follow the order of decoding, so the last may be another's
        picture_end = min(picture_end, promised or picture_end)
    duration = _duration(path, picture_end - origin)
    width, height = size[::-1] if "transpose" in turn else size
    return Video(path, duration, fps, width, height, has_audio, origin, turn)


def probe_sound(path: Path) -> Video:
    """Read the properties of a file's sound, as those of a video with no picture."""
    if has_picture(path):  # it keeps the clock that a player shows
        video = probe(path)
        require(video.has_audio, f"{path} has no sound. Name a sound file.")
        return replace(video, fps=0.0, width=0, height=0, turn=())
    with opened(path) as container:
        stream, kind = container.streams.best("audio"), container.format.name
        require(stream is not None and stream.codec_context, f"{path} has no sound. Name a sound file.")
        # The decoder drops the encoder's priming, so the first sample that it gives is second 0.
        first = next((frame for packet in container.demux(stream) for frame in decoded(packet) or ()), None)
        if first is None or lacks_bytes(path, kind):
            raise InputError(f"{path} is cut short or empty. Copy it again.")
        origin, promised = first.time or 0.0, promised_end(container, stream)
        if kind == "wav" and stream.duration:  # exact, and saves reading the file
            end = float(stream.duration * stream.time_base)
        else:
            stamped = (one for one in container.demux(stream) if one.pts is not None)
            ends = (float((one.pts + (one.duration or 0)) * one.time_base) for one in stamped)
            end = max(ends, default=origin + first.samples / first.sample_rate)
    _require_whole(path, end - origin, promised - origin, SLACK_S)
    return Video(path, _duration(path, end - origin), 0.0, 0, 0, True, origin, ())


def probe_media(path: Path) -> Video:
    """Read the properties of a video or of a sound file."""
    return probe(path) if has_picture(path) else probe_sound(path)


def has_picture(path: Path) -> bool:
    """Whether the file is a video. A sound file's cover is no picture."""
    if path.suffix.lower() in SOUND_SUFFIXES:
        return False
    with opened(path) as container:
        cover = optional("av").stream.Disposition.attached_pic
        return any(not stream.disposition & cover for stream in container.streams.video)


def _require_whole(path: Path, length: float, promised: float, slack: float) -> None:
    require(
        length >= promised - slack,
        f"{path} is cut short: it ends after {length:.1f} s of {promised:.1f} s. Copy it again.",
    )


def _duration(path: Path, seconds: float) -> float:
    require(
        0 < round(seconds, 6) <= MAX_HOURS * 3600,
        f"{path}: its timestamps make it {seconds:.0f} s long, and the limit is {MAX_HOURS} hours. "
        "Split it, or convert it to MP4.",
    )
    return round(seconds, 6)


def _start(stream: Any, otherwise: float) -> float:
    return otherwise if stream.start_time is None else float(stream.start_time * stream.time_base)


def _turn(frame: Any, path: Path) -> tuple[str, ...]:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return ()
    a, b, _, c, d = np.sign(np.frombuffer(bytes(matrix), np.int32)[:5]).tolist()
    require((a, b, c, d) in _TURNS, f"{path} is rotated by part of a quarter turn. Export it upright.")
    return _TURNS[a, b, c, d]


def _ends(path: Path, fps: float, near: float = 0.0) -> tuple[float, float]:
    """Where the picture ends, and where anything does, from the packets after the keyframe before `near`."""
    picture_end = end = 0.0
    with opened(path) as container:
        stream = picture_stream(container)
        if near > 0:
            try:
                container.seek(int(near / stream.time_base), stream=stream)
            except optional("av").FFmpegError:
                return picture_end, end
        in_order = lacks_display_times(container)
        for packet in container.demux():
            stamp = packet.dts if in_order or packet.pts is None else packet.pts
            if stamp is None or packet.is_discard:
                continue
            start, length = float(stamp * packet.time_base), float((packet.duration or 0) * packet.time_base)
            if packet.stream_index == stream.index:
                length = length or 1 / fps
                picture_end = max(picture_end, start + length)
            end = max(end, start + length)
    return picture_end, end


def lacks_display_times(container: Any) -> bool:
    """Whether the n-th frame is shown at the n-th packet's time: AVI and WMV store no other."""
    return container.format.name in ("avi", "asf")
