"""Where features are kept: under a video's content, then under all else that they depend on."""

import hashlib
import json
import logging
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from dyadscope.errors import InputError, require
from dyadscope.storage import replacing, sha256, within, write_json
from dyadscope.text import read_json

log = logging.getLogger("dyadscope")


def default_cache(study: Path | None) -> Path:
    """The study's own `cache` folder, or the user's where there is no study or it may only be read."""
    if study is not None:
        own = study / "cache"
        if own.is_symlink():
            log.warning(f"{own} is a link, and is not followed unless you name it as the cache.")
        elif own.is_dir() or (is_writable(study) and not own.exists()):
            return own
    return user_cache_path("dyadscope") / "cache"


def writable_cache(cache: Path) -> Path:
    """Where new entries go. A cache that may only be read leaves them to the user's own."""
    return default_cache(None) if cache.is_dir() and not is_writable(cache) else cache


def is_writable(folder: Path) -> bool:
    """Root may write anywhere, but leaves alone what is marked as read-only."""
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & stat.S_IWUSR)


def video_digest(video: Path, cache: Path) -> str:
    """The SHA-256 of the whole file, which is read again only if it has been moved or touched."""
    require(video.is_file(), f"{video} is missing. Check the video's path.")
    status = video.stat()
    state = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    memo = within(cache, cache / "videos") / f"{_digest(str(video.resolve()))}.json"
    if (known := _record(memo)).get("state") == state and re.fullmatch(
        "[0-9a-f]{64}", str(known.get("sha256"))
    ):
        return str(known["sha256"])
    digest = sha256(video)
    with suppress(OSError):  # it only saves time
        if not cache.exists() or is_writable(cache):
            write_json(memo, {"state": state, "sha256": digest})
    return digest


@dataclass(frozen=True)
class Entry:
    """One stream of one video: a `.npy`, and a `.json` that is written last and vouches for it."""

    cache: Path
    video: str  # its digest
    stream: str
    recipe: dict[str, Any]

    @cached_property
    def path(self) -> Path:
        folder = within(self.cache, self.cache / "features" / self.video[:16])
        return folder / f"{self.stream}-{_digest(self.recipe)}.npy"

    @property
    def record(self) -> dict[str, Any]:
        return _record(self.path.with_suffix(".json"))

    def is_whole(self) -> bool:
        record = self.record
        ours = record.get("video") == self.video and _digest(record.get("recipe")) == _digest(self.recipe)
        return ours and self.path.is_file() and record.get("sha256") == sha256(self.path)

    def write(self, values: np.ndarray, facts: dict[str, Any]) -> None:
        with replacing(self.path) as partial:
            np.save(partial, values)
        record = {"video": self.video, "recipe": self.recipe, "sha256": sha256(self.path), **facts}
        write_json(self.path.with_suffix(".json"), record)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _record(path: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged, so that what it stood for is made again."""
    try:
        record = read_json(path)
    except InputError:
        return {}
    return record if isinstance(record, dict) else {}
