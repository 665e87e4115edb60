"""Working out a recording's offset and coded window on its coder's clock."""

import math
from collections.abc import Callable

from dyadscope.behaviour.lab.sheet import Row
from dyadscope.behaviour.lab.translation import Placement
from dyadscope.codes.observations import Media, Observation
from dyadscope.errors import InputError, require


def find_placement(
    row: Row,
    first: Row,
    observation: Observation | None,
    media: Media | None,
    duration: float,
    has_length: Callable[[float], bool],
    study_offset: float | None,
) -> Placement:
    """Take the offset and the coded window from the row, its coding file or study.yaml.

    Args:
        first: The recording's first row.
        media: The recording's video, as the observation links it.
        has_length: Whether the recording could be that many seconds long.
        study_offset: What study.yaml says.
    """
    linked = [media] if media else observation.media if observation else []
    is_cut = bool(media and media.duration and not has_length(media.duration))
    if media and is_cut and "offset" not in row.times:
        raise InputError(
            f"its coding file says that {media.name} lasts {media.duration:g} s, and the video lasts "
            f"{duration:g} s. Name the video that was coded or, if this one was cut from it, give the row an "
            "offset: the time on the coder's clock at which it starts."
        )
    offset = row.times.get("offset", study_offset)
    by_model = observation and observation.by_model
    if by_model and media and not is_cut and not math.isnan(media.offset):
        offset = media.offset  # pre-codes say which clock they were written on
    elif observation and observation.offset is not None:
        offset = observation.offset
    elif by_model and offset and "offset" not in row.times:
        raise InputError(
            "its pre-codes link no video, so their clock is not known. Give this row an offset: "
            f"{offset:g} if predict was given the study, and 0 if it was given the file alone."
        )
    elif offset is None:
        offset = linked[0].offset if linked else first.times.get("offset", 0.0)
        require(
            all(one.offset == offset for one in linked),  # NaN equals nothing
            "its coding file links several videos, and does not say where this one starts. "
            "Give the row an offset: the time on the coder's clock at which it does.",
        )

    window = None
    if row.times.keys() & {"coded_start", "coded_end"}:
        window = start, end = (
            row.times.get("coded_start", offset),
            row.times.get("coded_end", offset + duration),
        )
        require(start < end, f"its coded window, {start:g}–{end:g} s, is empty or reversed. Correct it.")
    elif is_cut and media and media.duration and media.duration < duration and not math.isnan(media.offset):
        window = media.offset, media.offset + media.duration  # the coder saw no more
    joined = any(one.joined for one in linked)
    return Placement(duration, offset, window, joined, row.coder, subject=first.subject)
