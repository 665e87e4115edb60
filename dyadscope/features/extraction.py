"""Extracting features from recordings. What the cache already holds needs no model and no video library."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dyadscope.errors import InputError, Problems, listed
from dyadscope.faces.answers import UNANSWERED, answer_for, parse_answer
from dyadscope.faces.dyad import child_and_adult
from dyadscope.faces.sightings import Sightings
from dyadscope.features.blocks import Block, BlockFeatures
from dyadscope.features.face_question import FaceQuestion
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import FORMAT, recipes
from dyadscope.features.stored import Features
from dyadscope.features.streams import people
from dyadscope.io.cache import CacheEntry, file_digest, json_digest, writable_cache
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
    """Cache each source's streams, and give the good sources' entries. The rest go to `problems`.

    If nothing says which of two people is the child, that is asked before the long work where possible.
    """
    streams = {name for names in wanted.values() for name in names}
    shared = recipes(
        settings, sorted(streams - {SIGHTINGS} | {"face_shape"} if SIGHTINGS in streams else streams)
    )
    for name in streams & {SIGHTINGS, *people.STREAMS}:
        own = shared["face_shape" if name == SIGHTINGS else name]
        shared[SIGHTINGS] = {key: one for key, one in own.items() if key not in ("face", "rate")}
    stated = [(one.face, answer_for(settings.face, one.camera)) for one in wanted if one.face]
    if len(stated) == len(wanted) > 0 and all(given not in (own, UNANSWERED) for own, given in stated):
        log.info(f"Each recording says which face is the child's, so {settings.face!r} is not used.")
    question, entries, later = FaceQuestion(), {}, {}
    missing: dict[Source, Entries] = {}
    for source in tqdm(wanted, "Checking the cache", leave=False, delay=2, unit="video"):
        with problems.collect():
            face = settings.face_of(source)
            is_open = face == UNANSWERED and not people.STREAMS.keys().isdisjoint(wanted[source])
            if question and missing:  # nothing will be extracted, and hashing the rest could take minutes
                if is_open:
                    question.glance(source)
                continue
            with _naming(source):
                parse_answer(face)
            own = {name: _entry(source, name, shared[name], cache, face) for name in wanted[source]}
            lacking = {name: entry for name, entry in own.items() if not _is_whole(entry)}
            if derived := {name: lacking.pop(name) for name in people.STREAMS if name in lacking}:
                seen = _entry(source, SIGHTINGS, shared[SIGHTINGS], cache, face)
                if _is_whole(seen):
                    _write_people(source, seen, derived, face, question)
                else:
                    lacking[SIGHTINGS], later[source] = seen, (seen, derived, face)
                    if is_open:
                        question.glance(source)
            if lacking:
                missing[source] = lacking
            entries[source] = own

    def finish(source: Source) -> bool:
        if source in later:
            _write_people(source, *later[source], question)
        return not question

    failed = set(missing) if question else set()
    if missing and not question:
        from dyadscope.features.scheduling import fill

        filled = next(entry.cache for own in missing.values() for entry in own.values())
        log.info(f"Files to extract: {len(missing)} of {len(entries)}. The cache is {filled}")
        failed = fill(missing, settings, devices, problems, finish)
    if question:
        problems.errors.append(question.ask(writable_cache(cache)))
    failed |= question.stills.keys()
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


def _entry(source: Source, stream: str, shared: dict[str, object], cache: Path, face: str) -> CacheEntry:
    """A stream's cache entry, filed under the file's content and then under its recipe."""
    digest = file_digest(source.path, cache)
    recipe = {"format": FORMAT, "crop": source.crop} | shared | ({"face": face} if "face" in shared else {})
    suffix = ".npz" if stream == SIGHTINGS else ".npy"
    name = Path("features", digest[:16], f"{stream}-{json_digest(recipe)}{suffix}")
    return CacheEntry.find(cache, name, video=digest, recipe=recipe)


def _is_whole(entry: CacheEntry) -> bool:
    return bool(entry.record) and entry.is_valid()


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source.path}: {error}") from None


def _write_people(
    source: Source, sightings: CacheEntry, entries: Entries, face: str, question: FaceQuestion
) -> None:
    seen = Sightings.load(sightings.path)
    with _naming(source):
        dyad = child_and_adult(seen, face)
    if dyad.undecided:
        question.add(source, seen, dyad.undecided)
        return
    facts = {key: sightings.record[key] for key in ("name", "duration")} | {"notices": dyad.notices}
    for stream, entry in entries.items():
        entry.write(partial(np.save, arr=people.STREAMS[stream](seen, dyad.child, dyad.adult)), **facts)


def _log_notices(entries: dict[Source, Entries]) -> None:
    videos = defaultdict(list)
    for source, own in entries.items():
        records = [entry.record for entry in own.values()]
        notices = [one for record in records for one in (record.get("notice"), *record.get("notices", ()))]
        for notice in dict.fromkeys(map(str, filter(None, notices))):
            videos[notice].append(source.path.name)
    for notice, names in videos.items():
        log.warning(f"{notice}: {listed(names)}.")
