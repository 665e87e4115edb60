"""Writing files so that each is whole or absent, whenever the process dies or the power fails."""

import hashlib
import json
import math
import os
import platform
import shutil
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dyadscope.errors import require

PARTIAL = ".partial-"  # begins the name of whatever is still being written
_THIS_MACHINE = f"{PARTIAL}{zlib.crc32(platform.node().encode()):08x}-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which takes the place of `path` if the block succeeds.

    A link at `path` is replaced, not followed. A failing disk's error names `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path.parent)
    writer = f"{_THIS_MACHINE}{os.getpid()}-{threading.get_native_id()}"
    partial = path.with_name(f"{writer}-{zlib.crc32(os.fsencode(path.name)):08x}{path.suffix}")
    try:
        partial.unlink(missing_ok=True)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
        _flush_folder(path.parent)
    except OSError as error:
        if error.filename not in (None, str(partial)):  # it is about another file
            raise
        raise OSError(error.errno, error.strerror or "The disk is full or failing", str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _flush_folder(folder: Path) -> None:
    """Make a rename last. Windows and some network drives cannot flush a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@cache
def _remove_abandoned(folder: Path) -> None:
    """What killed processes of this machine were writing there."""
    for path in folder.glob(f"{_THIS_MACHINE}*"):
        with suppress(OSError, ValueError, OverflowError):
            if not _is_running(int(path.name.split("-")[2])):
                path.unlink()


def _is_running(process: int) -> bool:
    if sys.platform == "win32":  # which has no such test, and will not remove a file that is open
        return False
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def remove_partials(folder: Path) -> None:
    """For whoever holds the folder's lock, and so knows that nobody is still writing them."""
    for path in list(folder.rglob(f"{PARTIAL}*")):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def within(root: Path, path: Path) -> Path:
    """`path`, unless a link on the way from `root` leads elsewhere, as one in someone else's folder might."""
    require(
        Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)),
        f"{path} leads through a link to a place outside {root}. Remove the link, or choose another folder.",
    )
    return path


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, data: Any) -> None:
    write_text(path, to_json(data))


def to_json(data: Any) -> str:
    """Strict JSON: an undefined metric (NaN) becomes null."""
    return json.dumps(plain(data), indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def plain(value: Any) -> Any:
    """The value as JSON's own types, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
