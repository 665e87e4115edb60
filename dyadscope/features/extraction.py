"""Extracting features from videos. What the cache already holds needs no model and no video library."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from dyadscope.errors import Problems, listed
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import Signature, signature
from dyadscope.features.stored import Features
from dyadscope.io.cache import CacheEntry, file_digest, json_digest
from dyadscope.media.source import Source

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
    recipes, entries, missing = signature(settings), {}, {}
    for source in tqdm(dict.fromkeys(sources), "Checking the cache", leave=False, delay=2, unit="video"):
        with problems.collect():
            own = _entries(source, recipes, cache)
            if lacking := {stream: entry for stream, entry in own.items() if not entry.is_valid()}:
                missing[source] = lacking
            entries[source] = list(own.values())
    failed = set()
    if missing:
        from dyadscope.features.scheduling import fill

        filled = next(entry.cache for own in missing.values() for entry in own.values())
        log.info(f"Videos to extract: {len(missing)} of {len(entries)}. The cache is {filled}")
        failed = fill(missing, settings, devices, problems)
    done = {source: own for source, own in entries.items() if source not in failed}
    _log_notices(done)
    return {
        source: Features.open([entry.path for entry in own], settings.grid) for source, own in done.items()
    }


def _entries(source: Source, recipes: Signature, cache: Path) -> dict[str, CacheEntry]:
    """Each stream's cache entry, filed under the video's content and then under its recipe."""
    digest, entries = file_digest(source.path, cache), {}
    for stream, shared in recipes["streams"].items():
        face = {"face": source.face} if source.face and "face" in shared else {}
        recipe = {"format": recipes["format"], "crop": source.crop} | shared | face
        name = Path("features", digest[:16], f"{stream}-{json_digest(recipe)}.npy")
        entries[stream] = CacheEntry.find(cache, name, video=digest, recipe=recipe)
    return entries


def _log_notices(entries: dict[Source, list[CacheEntry]]) -> None:
    videos = defaultdict(list)
    for source, own in entries.items():
        for entry in own:
            if notice := entry.record.get("notice"):
                videos[str(notice)].append(source.path.name)
    for notice, names in videos.items():
        log.warning(f"{notice}: {listed(names)}.")
