"""The cache of features, landmarks and regions. An entry is named by a digest of all that it depends on."""

import hashlib
import io
import json
import logging
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from platformdirs import user_cache_path

from dyadscope import limits
from dyadscope.errors import InputError, require
from dyadscope.io.archives import open_archive, read_entry
from dyadscope.io.storage import replacing, sha256, within, write_json
from dyadscope.io.text import read_json

log = logging.getLogger("dyadscope")

FORMAT = 1  # of `cached_arrays`. Features have theirs in their signature

_MAX_BYTES = 2048 * limits.MB  # the face mesh of a 24-hour video
_WAIT_S = 0.2


def default_cache(study: Path | None) -> Path:
    """The study's own `cache` folder, or the user's where there is no study or it may only be read."""
    if study is not None:
        own = study / "cache"
        if own.is_symlink():
            log.warning(f"{own} is a link, and is not followed unless you name it as the cache.")
        elif own.is_dir() or (_is_writable(study) and not own.exists()):
            return own
    return user_cache_path("dyadscope") / "cache"


def file_digest(path: Path, cache: Path) -> str:
    """The SHA-256 of the whole file, which is read again only if it has been moved or touched."""
    require(path.is_file(), f"{path} is missing. Check the video's path.")
    cache, status = writable_cache(cache), path.stat()
    state = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    memo = within(cache, cache / "videos") / f"{json_digest(str(path.resolve()))}.json"
    known = _read_record(memo)
    if known.get("state") == state and re.fullmatch("[0-9a-f]{64}", digest := str(known.get("sha256"))):
        return digest
    digest = sha256(path)
    with suppress(OSError):  # it only saves time
        write_json(memo, {"state": state, "sha256": digest})
    return digest


def json_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class CacheEntry:
    """A cached file, and a `.json` record of its inputs and its SHA-256 that is written after it."""

    cache: Path
    name: Path  # inside the cache
    inputs: dict[str, Any]

    @classmethod
    def find(cls, cache: Path, name: Path, **inputs: Any) -> Self:
        """The entry in `cache`, or in the user's own cache if `cache` is read-only and lacks it."""
        entry, writable = cls(cache, name, inputs), writable_cache(cache)
        return entry if writable == cache or entry.is_valid() else replace(entry, cache=writable)

    @cached_property
    def path(self) -> Path:
        return within(self.cache, self.cache / self.name.parent) / self.name.name

    @property
    def record(self) -> dict[str, Any]:
        return _read_record(self.path.with_suffix(".json"))

    def is_valid(self) -> bool:
        if not (record := self.record):  # an archive needs none, since it has checksums of its own
            return self.path.suffix == ".npz" and bool(_read_arrays(self.path))
        same = json_digest({key: record.get(key) for key in self.inputs}) == json_digest(self.inputs)
        return same and self.path.is_file() and record.get("sha256") == sha256(self.path)

    def write(self, save: Callable[[Path], None], **facts: Any) -> None:
        """Have `save` write the file. `facts` are kept in the record."""
        with replacing(self.path) as partial:
            save(partial)
        write_json(self.path.with_suffix(".json"), {**self.inputs, "sha256": sha256(self.path), **facts})


@contextmanager
def locked(path: Path, while_waiting: Callable[[], None]) -> Iterator[None]:
    """Hold a lock file. `while_waiting` is called often while another job has it, and may raise."""
    from filelock import FileLock, Timeout  # slow to import, and a full cache needs no lock

    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():
        path.unlink(missing_ok=True)
    while True:
        try:
            lock = FileLock(path).acquire(blocking=False)
            break
        except Timeout:
            while_waiting()
            time.sleep(_WAIT_S)
    with lock:
        yield


def cached_arrays(
    cache: Path,
    kind: str,
    inputs: Iterable[object],
    compute: Callable[[], Sequence[np.ndarray]],
    while_waiting: Callable[[], None],
) -> Sequence[np.ndarray]:
    """The arrays that `compute` gives, computed only once. `inputs` is everything that they depend on."""
    digest = hashlib.sha256()
    for value in inputs:
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    entry = CacheEntry.find(cache, Path(f"{kind}-{FORMAT}", f"{digest.hexdigest()[:24]}.npz"))
    if entry.is_valid() and (arrays := _read_arrays(entry.path)):
        return arrays
    with ExitStack() as stack:
        with suppress(OSError):  # a cache that cannot be written needs no lock
            stack.enter_context(locked(entry.path.with_suffix(".lock"), while_waiting))
        if entry.is_valid() and (arrays := _read_arrays(entry.path)):  # another job has just made it
            return arrays
        arrays = compute()
        try:
            entry.write(lambda path: np.savez(path, *arrays))
        except OSError as error:
            log.warning(f"The {kind} cannot be saved in {entry.cache}: {error.strerror}.")
    return arrays


def writable_cache(cache: Path) -> Path:
    return default_cache(None) if cache.is_dir() and not _is_writable(cache) else cache


def _is_writable(folder: Path) -> bool:
    """Whether it may be written to and is not marked as read-only, which root could ignore."""
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & stat.S_IWUSR)


def _read_arrays(path: Path) -> Sequence[np.ndarray]:
    """The arrays of a `.npz`, or none if it is damaged, which can raise nearly anything."""
    with suppress(Exception), open_archive(path, _MAX_BYTES) as archive:
        members = (io.BytesIO(read_entry(archive, name)) for name in archive.namelist())
        return [np.lib.format.read_array(member, allow_pickle=False) for member in members]
    return []


def _read_record(path: Path) -> dict[str, Any]:
    """A JSON record, or an empty one if it is missing or damaged."""
    try:
        record = read_json(path)
    except InputError:
        return {}
    return record if isinstance(record, dict) else {}
