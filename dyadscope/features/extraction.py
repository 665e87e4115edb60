"""Extracting features from recordings. What the cache already holds needs no model and no video library."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dyadscope.errors import Problems, listed
from dyadscope.faces.dyad import child_and_adult
from dyadscope.faces.sightings import Sightings
from dyadscope.features.blocks import Block, BlockFeatures
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import FORMAT, recipes
from dyadscope.features.stored import Features
from dyadscope.features.streams import people
from dyadscope.io.cache import CacheEntry, file_digest, json_digest
from dyadscope.media.source import Source

log = logging.getLogger("dyadscope")

SIGHTINGS = "faces"  # the name of a video's sightings, beside its streams

Entries = dict[str, CacheEntry]  # by stream


def extract(
    sources: Sequence[Source], settings: ExtractSettings, cache: Path, *, devices: Sequence[str] | None = None
) -> list[Features]:
    """Each source's features. Every good video is done before the bad ones are reported, all at once.

    Any number of processes may fill one cache together. `devices` are by default all GPUs, or else the CPU.
    """
    problems = Problems()
    found = fill_cache(dict.fromkeys(sources, settings.streams), settings, cache, problems, devices)
    problems.raise_errors()
    return [
        features_of(blocks_of(found[one], settings), settings, duration_of(found[one])) for one in sources
    ]


def fill_cache(
    wanted: Mapping[Source, Sequence[str]],
    settings: ExtractSettings,
    cache: Path,
    problems: Problems,
    devices: Sequence[str] | None = None,
) -> dict[Source, Entries]:
    """Cache each source's streams, and give the good sources' entries. The rest go to `problems`."""
    streams = sorted({name for names in wanted.values() for name in names})
    shared, entries, missing, faces = recipes(settings, streams), {}, {}, {}
    for source in tqdm(wanted, "Checking the cache", leave=False, delay=2, unit="video"):
        with problems.collect():
            own = {name: _entry(source, name, shared[name], cache) for name in wanted[source]}
            lacking = {name: entry for name, entry in own.items() if not entry.is_valid()}
            if derived := {name: lacking.pop(name) for name in people.STREAMS if name in lacking}:
                recipe = {
                    key: one
                    for key, one in shared[next(iter(derived))].items()
                    if key not in ("face", "rate")
                }
                faces[source] = seen, _ = _entry(source, SIGHTINGS, recipe, cache), derived
                lacking |= {} if seen.record and seen.is_valid() else {SIGHTINGS: seen}
            if lacking:
                missing[source] = lacking
            entries[source] = own
    failed = set()
    if missing:
        from dyadscope.features.scheduling import fill

        filled = next(entry.cache for own in missing.values() for entry in own.values())
        log.info(f"Files to extract: {len(missing)} of {len(entries)}. The cache is {filled}")
        failed = fill(missing, settings, devices, problems)
    for source in (source for source in faces if source not in failed):
        failed.add(source)
        with problems.collect(str(source.path)):
            _write_people(*faces[source], source.face or settings.face)
            failed.remove(source)
    done = {source: own for source, own in entries.items() if source not in failed}
    _log_notices(done)
    return done


def blocks_of(
    entries: Entries, settings: ExtractSettings, source: str = "", offset: float = 0.0
) -> list[Block]:
    return [
        Block(stream, Features.open([entry.path], settings.stored_grid(stream)), source, offset)
        for stream, entry in entries.items()
    ]


def duration_of(entries: Entries) -> float:
    """The length of the file that they were made from."""
    return float(next(iter(entries.values())).record["duration"])


def features_of(blocks: Sequence[Block], settings: ExtractSettings, duration: float) -> Features:
    """The blocks on the settings' grid, for a recording of this length."""
    if not settings.has_own_rates and not any(block.source or block.offset for block in blocks):
        return Features.open([block.stored.paths[0] for block in blocks], settings.grid)
    return BlockFeatures.of(blocks, settings.grid, settings.grid.steps_in(duration))


def _entry(source: Source, stream: str, shared: dict[str, object], cache: Path) -> CacheEntry:
    """A stream's cache entry, filed under the file's content and then under its recipe."""
    digest = file_digest(source.path, cache)
    face = {"face": source.face} if source.face and "face" in shared else {}
    recipe = {"format": FORMAT, "crop": source.crop} | shared | face
    suffix = ".npz" if stream == SIGHTINGS else ".npy"
    name = Path("features", digest[:16], f"{stream}-{json_digest(recipe)}{suffix}")
    return CacheEntry.find(cache, name, video=digest, recipe=recipe)


def _write_people(sightings: CacheEntry, entries: Entries, face: str) -> None:
    seen = Sightings.load(sightings.path)
    child, adult = child_and_adult(seen, face)
    facts = {key: sightings.record[key] for key in ("name", "duration")}
    for stream, entry in entries.items():
        entry.write(partial(np.save, arr=people.STREAMS[stream](seen, child, adult)), **facts)


def _log_notices(entries: dict[Source, Entries]) -> None:
    videos = defaultdict(list)
    for source, own in entries.items():
        for entry in own.values():
            if notice := entry.record.get("notice"):
                videos[str(notice)].append(source.path.name)
    for notice, names in videos.items():
        log.warning(f"{notice}: {listed(names)}.")
