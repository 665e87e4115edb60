"""Giving a study's recordings the features of their videos and sound files."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from dyadscope.behaviour.offsets import with_offsets
from dyadscope.behaviour.study import Recording
from dyadscope.errors import Problems, listed, require
from dyadscope.faces.answers import UNANSWERED
from dyadscope.features.blocks import block_name, is_face
from dyadscope.features.extraction import Entries, blocks_of, duration_of, features_of, fill_cache
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.media.source import MAIN_SOUND, MAIN_VIDEO, Source, is_sound

_LENGTH_SLACK_S = 0.5


def with_features(
    recordings: Sequence[Recording],
    settings: ExtractSettings,
    cache: Path,
    *,
    devices: Sequence[str] | None = None,
    only: Collection[str] | None = None,
) -> tuple[Recording, ...]:
    """The recordings, with features extracted for those that have none. `only` names the blocks to make."""
    problems, unsure = Problems(), Problems()
    recordings = with_offsets(recordings, cache, unsure)
    lacking = [item for item in recordings if item.sources and not item.features]
    streams = {item.name: streams_by_source(item, settings.streams, only) for item in lacking}
    used = [(item, item.sources[name]) for item in lacking for name in streams[item.name]]
    if any(source.offset is None and source is not item.main for item, source in used):
        unsure.raise_errors()
    wanted: dict[Source, list[str]] = {}
    for item in lacking:
        with problems.collect(f"Recording {item.name}"):
            require(
                streams[item.name],
                f"it has no picture for {', '.join(settings.streams)}. Add its video.",
            )
        for name, own in streams[item.name].items():
            wanted.setdefault(_file(item.sources[name]), []).extend(own)
    found = fill_cache(wanted, settings, cache, problems, devices) if wanted else {}

    done = {}
    for item in lacking:
        if streams[item.name] and all(_file(item.sources[name]) in found for name in streams[item.name]):
            entries = {
                name: {stream: found[_file(item.sources[name])][stream] for stream in own}
                for name, own in streams[item.name].items()
            }
            with problems.collect(f"Recording {item.name}"):
                done[item.name] = _assembled(item, entries, settings)
    problems.raise_errors()
    return tuple(done.get(item.name, item) for item in recordings)


def for_sources(settings: ExtractSettings, names: Iterable[str]) -> ExtractSettings:
    """The settings without the streams of pictures, if the sources of these names are all sound files."""
    heard = tuple(name for name in settings.streams if STREAMS[name].hears)
    keeps_grid = any(STREAMS[name].rate for name in heard) == settings.has_own_rates
    return (
        replace(settings, streams=heard) if heard and keeps_grid and all(map(is_sound, names)) else settings
    )


def borrowed_face(
    recordings: Iterable[Recording], settings: ExtractSettings, blocks: Iterable[str] | None = None
) -> list[str]:
    """A notice where a run's answer to who is the child serves recordings that have none of their own."""
    read = settings.streams if blocks is None else blocks
    names = [
        item.name
        for item in recordings
        if not item.features and any(not (is_sound(name) or one.face) for name, one in item.sources.items())
    ]
    if names and settings.face != UNANSWERED and any(map(is_face, read)):
        return [
            f"In {listed(names)}, the child is taken to be face {settings.face!r}, as in the run's training. "
            "If people sit otherwise, give `face` in study.yaml, or --face to `predict`."
        ]
    return []


def streams_by_source(
    item: Recording, streams: Sequence[str], only: Collection[str] | None
) -> dict[str, list[str]]:
    """The streams of each source. The main video's sound is used where there is no recorder's."""
    own = {
        name: [
            stream
            for stream in streams
            if (
                STREAMS[stream].hears == is_sound(name)
                or (name == MAIN_VIDEO and MAIN_SOUND not in item.sources)
            )
        ]
        for name in item.sources
    }
    needed = {
        name: [one for one in some if only is None or block_name(one, _called(name)) in only]
        for name, some in own.items()
    }
    return {name: some for name, some in (needed if any(needed.values()) else own).items() if some}


def _assembled(item: Recording, entries: dict[str, Entries], settings: ExtractSettings) -> Recording:
    duration = item.duration
    for name in (name for name in entries if item.sources[name] is item.main):
        duration = duration_of(entries[name])
        require(
            abs(duration - item.duration) <= _LENGTH_SLACK_S + settings.grid.step_s,
            f"{item.sources[name].path} lasts about {duration:.1f} s, but the study says "
            f"{item.duration:g} s. Check the duration, and that this is the whole of what was coded.",
        )
    blocks = [
        block
        for name, own in entries.items()
        for block in blocks_of(own, settings, _called(name), item.sources[name].offset or 0.0)
    ]
    return replace(item, features=features_of(blocks, settings, duration))


def _called(source: str) -> str:
    return "" if source in (MAIN_VIDEO, MAIN_SOUND) else source


def _file(source: Source) -> Source:
    """Features are stored on the file's own clock."""
    return replace(source, offset=None)
