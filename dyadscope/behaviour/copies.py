"""Detecting recordings that are copies of each other."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from dyadscope import people
from dyadscope.behaviour.study import Recording
from dyadscope.errors import Problems
from dyadscope.features.blocks import BlockFeatures
from dyadscope.features.stored import Features
from dyadscope.io.storage import sha256
from dyadscope.io.text import read_json

_SAMPLES, _SAMPLE_BYTES = 8, 1 << 14

_Group = list[tuple[Recording, Any]]  # recordings, each with a file or its features


def with_copies_together(root: Path, recordings: Sequence[Recording], problems: Problems) -> list[Recording]:
    """Join people who share a media file or a feature file into one family, which no split divides."""
    coded = [item for item in recordings if item.is_coded]
    data = [(item, item.features) for item in coded if item.features]
    files = [(item, one.path) for item in coded if not item.features for one in item.sources.values()]
    groups = _alike(_alike([data], lambda one: (one.steps, one.checksum)), _values_digest)
    what = "features" if groups else "video" if all(item.video for item, _ in files) else "sound or video"
    groups += _alike(_alike(_alike([files], lambda path: path.stat().st_size), video_digest), cache(sha256))
    linked: dict[str, frozenset[str]] = {}
    for group in groups:
        names = frozenset(name for item, _ in group for name in linked.get(item.name, [item.name]))
        linked |= dict.fromkeys(names, names)
    return people.with_copies_together(root, recordings, linked, what, problems)


def digests(recording: Recording) -> list[str]:
    """Digest a recording's sources and features, whichever it has."""
    features = recording.features
    return [
        *(video_digest(source.path) for source in recording.sources.values()),
        *([f"{features.steps}-{features.checksum:08x}"] if features else []),
        *(_digests_beside(features.paths[0]) if isinstance(features, BlockFeatures) else []),
    ]


def _digests_beside(path: Path) -> list[str]:
    """Those of the files that `extract` made a .npy from, whose cached streams have another checksum."""
    record = path.with_suffix(".json")
    found = read_json(record) if record.is_file() else None
    stated = found.get("digests") if isinstance(found, dict) else None
    return list(map(str, stated)) if isinstance(stated, list) else []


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


def _alike(groups: Iterable[_Group], key: Callable[[Any], Hashable]) -> list[_Group]:
    """Divide each group by its data's `key`, and keep the parts that hold different people."""
    parts: dict[Hashable, _Group] = defaultdict(list)
    for at, group in enumerate(groups):
        for item, data in group:
            if (value := key(data)) is not None:
                parts[at, value].append((item, data))
    return [part for part in parts.values() if len({item.person for item, _ in part}) > 1]


def _values_digest(features: Features) -> str | None:
    """None for constant features, which identify nobody."""
    values = features.read()
    return hashlib.sha256(values.tobytes()).hexdigest() if (values != values[0]).any() else None
