"""Detecting recordings that are copies of each other."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from dyadscope import people
from dyadscope.behaviour.study import Recording
from dyadscope.errors import Problems

_SAMPLES, _SAMPLE_BYTES = 8, 1 << 14


def with_copies_together(root: Path, recordings: Sequence[Recording], problems: Problems) -> list[Recording]:
    """Join people who share a video or a feature file into one family, which no split divides."""
    by_outline: dict[Hashable, list[Recording]] = defaultdict(list)
    for item in recordings:
        if features := item.features:
            by_outline[features.steps, features.checksum].append(item)
        elif item.main:
            by_outline[item.main.path.stat().st_size].append(item)
    alike = [item for group in by_outline.values() if len(group) > 1 for item in group]
    found = {item.name: content for item in alike if item.is_coded and (content := _content(item))}
    what = "features" if any(item.features for item in alike) else "video"
    return people.with_copies_together(root, recordings, found, what, problems)


def digests(recording: Recording) -> list[str]:
    """Digest a recording's sources and features, whichever it has."""
    features = recording.features
    return [
        *(video_digest(source.path) for source in recording.sources.values()),
        *([f"{features.steps}-{features.checksum:08x}"] if features else []),
    ]


def contents(recordings: Iterable[Recording]) -> dict[str, list[str]]:
    return {item.name: digests(item) for item in recordings}


def video_digest(video: Path) -> str:
    """A digest of the file's size and of samples from it."""
    with video.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.sha256(b"%d" % size)
        for sample in range(_SAMPLES):
            file.seek(size * sample // _SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def _content(item: Recording) -> str | None:
    """A digest of the recording's data, or None for constant features, which identify nobody."""
    if features := item.features:
        values = features.read()
        return hashlib.sha256(values.tobytes()).hexdigest() if (values != values[0]).any() else None
    return video_digest(item.main.path) if item.main else None
