"""From videos to cached features. Whatever the cache already holds needs no network and no video library."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from dyadscope.errors import Problems, listed
from dyadscope.features.cache import Entry, video_digest, writable_cache
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import Signature, signature
from dyadscope.features.stored import Features
from dyadscope.video.source import Source

log = logging.getLogger("dyadscope")


def extract(
    sources: Sequence[Source], settings: ExtractSettings, cache: Path, *, devices: Sequence[str] | None = None
) -> list[Features]:
    """Each source's features. Every good video is done before the bad ones are reported, all at once.

    Any number of processes may fill one cache together. `devices` are by default all GPUs, or else the CPU.
    """
    problems = Problems()
    found = extract_each(sources, settings, cache, problems, devices)
    problems.raise_errors()
    return [found[source] for source in sources]


def extract_each(
    sources: Sequence[Source],
    settings: ExtractSettings,
    cache: Path,
    problems: Problems,
    devices: Sequence[str] | None = None,
) -> dict[Source, Features]:
    """The features of the good sources. What is wrong with the others goes to `problems`."""
    recipes, entries, wanting = signature(settings), {}, {}
    for source in tqdm(dict.fromkeys(sources), "Checking the cache", leave=False, delay=2, unit="video"):
        with problems.collect():
            own = _entries(source, recipes, cache)
            if lacking := [entry for entry in own if not entry.is_whole()]:
                wanting[source] = lacking
            entries[source] = own
    failed = set()
    if wanting:
        from dyadscope.features.scheduling import fill

        filled = next(iter(wanting.values()))[0].cache
        log.info(f"Videos to extract: {len(wanting)} of {len(entries)}. The cache is {filled}")
        failed = fill(wanting, settings, devices, problems)
    whole = {source: own for source, own in entries.items() if source not in failed}
    _tell_notices(whole)
    return {
        source: Features.open([entry.path for entry in own], settings.grid) for source, own in whole.items()
    }


def _entries(source: Source, recipes: Signature, cache: Path) -> list[Entry]:
    """A cache that may only be read serves what it has, and the rest goes to the user's own."""
    spare = writable_cache(cache)
    digest, entries = video_digest(source.path, spare), []
    for stream, recipe in recipes["streams"].items():
        own = {"face": source.face} if source.face and "face" in recipe else {}
        entry = Entry(
            cache, digest, stream, {"format": recipes["format"], "crop": source.crop} | recipe | own
        )
        entries.append(entry if spare == cache or entry.is_whole() else replace(entry, cache=spare))
    return entries


def _tell_notices(entries: dict[Source, list[Entry]]) -> None:
    videos = defaultdict(list)
    for source, own in entries.items():
        for entry in own:
            if notice := entry.record.get("notice"):
                videos[str(notice)].append(source.path.name)
    for notice, names in videos.items():
        log.warning(f"{notice}: {listed(names)}.")
