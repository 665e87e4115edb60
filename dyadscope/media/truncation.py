"""Signs that a file was cut short. Decoders read such a file to its end and say nothing."""

import os
import re
import struct
import uuid
from pathlib import Path
from typing import Any, BinaryIO

_ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_PACKET_BYTES = {"mpegts": (188, 192, 204), "dv": (120_000, 144_000)}
_PROGRAM_PACKET = re.compile(rb"(?=\x00\x00\x01[\xbb-\xef](..))", re.DOTALL)
_UNKNOWN_SIZES = (0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000, 0x80000000)  # of a WAV that was written to a pipe
_MP3_BYTES = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)
_PROGRAM_END = (b"\x00\x00\x01\xb9", bytes(16))


def promised_end(container: Any, stream: Any) -> float:
    """The last timestamp according to the header, or 0 where the format keeps none."""
    kind = container.format.name.split(",")[0]
    if kind == "avi":  # FFmpeg scales an AVI's duration to the bytes that are left, but not its frame count
        return float(stream.frames * stream.time_base)
    if kind in ("mov", "flac", "aiff") and stream.duration:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    if kind in ("matroska", "flv", "mxf") and container.duration:
        return container.duration / 1e6
    return 0.0


def lacks_bytes(path: Path, kind: str) -> bool:
    """For formats that promise no duration: whether the file stops before its stated size, or in a packet."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if kind == "asf":
            properties = file.read(1 << 20).partition(_ASF_FILE_PROPERTIES)[2]
            promised, flags = struct.unpack("<24xQ40xI", properties[:76].ljust(76, b"\0"))
            return size < promised and not flags & 1  # a broadcast's size is not known
        if kind == "wav":
            return size < _wav_end(file)
        if kind == "mp3":
            tag = file.read(10)  # an ID3 tag gives its size in bytes of 7 bits
            file.seek(sum(byte << 7 * at for at, byte in enumerate(tag[:5:-1])) if tag[:3] == b"ID3" else 0)
            counts = _MP3_BYTES.search(file.read(256))
            return bool(counts and size < int.from_bytes(counts[1]))
        if kind == "ogg":  # a live recording may lack the mark of a last page, but its pages are whole
            file.seek(max(0, size - (1 << 17)))
            _, found, page = file.read().rpartition(b"OggS\0")
            count = page[21] if len(page) > 21 else 0
            return bool(found) and len(page) < 22 + count + sum(page[22 : 22 + count])
        if kind == "mpeg":
            file.seek(max(0, size - (1 << 17)))
            tail = file.read()
            ends = {match.end(1) + int.from_bytes(match[1]) for match in _PROGRAM_PACKET.finditer(tail)}
            return len(tail) not in ends and not tail.endswith(_PROGRAM_END)
    return all(size % packet for packet in _PACKET_BYTES.get(kind, (1,)))


def _wav_end(file: BinaryIO) -> int:
    """The byte at which a WAV's samples end according to its header, or 0 if it does not say."""
    file.seek(12)
    while len(header := file.read(8)) == 8:
        name, length = struct.unpack("<4sI", header)
        if name == b"ds64":  # RF64 gives the whole file's size here
            return 8 + int.from_bytes(file.read(8), "little")
        if name == b"data":
            return 0 if length in _UNKNOWN_SIZES else file.tell() + length
        file.seek(length + length % 2, os.SEEK_CUR)
    return 0
