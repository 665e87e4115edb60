"""Matching the files that a coding file links with a recording's sources."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath

from dyadscope.behaviour.study import Recording
from dyadscope.codes.observations import Media, Observation
from dyadscope.errors import Problems
from dyadscope.events import Coding, Events
from dyadscope.io.cache import default_cache
from dyadscope.media.source import Source, main_name, probe_source


def main_link(observation: Observation, recording: str, sources: Mapping[str, Source]) -> Media | None:
    """The link to the recording's main file. One to a further camera or recorder is never taken for it."""
    main = sources[main_name(sources)].path if sources else PurePath(f"{recording}.mp4")
    own = [media for media in observation.media if not _further(media, sources)]
    link = replace(observation, media=own).linked(main)
    return link if link and (own == observation.media or link.likeness(main)) else None


def link_through_another(
    observation: Observation, recording: str, sources: Mapping[str, Source], duration: float, root: Path
) -> tuple[Media | None, tuple[float, float] | None]:
    """For codes made on a further source: the main file on the coder's clock, and the span that was seen."""
    further = ((name, media) for media in observation.media if (name := _further(media, sources)))
    name, link = next(further, (None, None))
    if not (name and link) or math.isnan(link.offset):
        return None, None
    main, source = main_name(sources), sources[name]
    if source.offset is None:
        from dyadscope.behaviour.offsets import OffsetFinder  # slow to import, and seldom needed

        pair, problems = {main: sources[main], name: source}, Problems()
        item = Recording(recording, recording, duration, Coding(Events.of()), sources=pair)
        source = OffsetFinder(default_cache(root)).placed(item, problems).sources[name]
        problems.raise_errors()
    length = link.duration or probe_source(name, source.path).duration
    placed = Media(str(sources[main].path), link.offset - (source.offset or 0), joined=True)
    return placed, (link.offset, link.offset + length)


def _further(media: Media, sources: Mapping[str, Source]) -> str | None:
    """The further source that a link is more like than it is like the main one."""
    best = max(sources, key=lambda name: media.likeness(sources[name].path), default=None)
    return None if best == main_name(sources) else best
