"""Keeping landmarks and regions, so that each video is searched for faces once."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from dyadscope import limits
from dyadscope.archives import open_archive, read_entry
from dyadscope.features.cache import writable_cache
from dyadscope.storage import replacing, within

FORMAT = 1

_MAX_BYTES = 2048 * limits.MB  # the face mesh of a 24-hour video
_WAIT_S = 0.2


def cached(
    folder: Path,
    kind: str,
    inputs: Iterable[object],
    compute: Callable[[], Sequence[np.ndarray]],
    is_sound: Callable[..., object],
    waiting: Callable[[], None],
) -> Sequence[np.ndarray]:
    """The arrays that `compute` gives. `inputs` is everything that they depend on.

    A cache may be damaged or someone else's, so arrays that fail `is_sound` are computed again.
    `waiting` is called now and then while another command computes them.
    """
    digest = hashlib.sha256()
    for value in inputs:
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    name = f"{digest.hexdigest()[:24]}.npz"
    for place in dict.fromkeys([folder, writable_cache(folder)]):  # a new entry goes to the last
        path = within(place, place / f"{kind}-{FORMAT}") / name
        if arrays := _stored(path, is_sound):
            return arrays
    with _alone(path, waiting):
        if arrays := _stored(path, is_sound):
            return arrays
        arrays = compute()
        try:
            with replacing(path) as partial:
                np.savez(partial, *arrays)
        except OSError as error:
            logging.getLogger("dyadscope").warning(f"The {kind} cannot be kept in {place}: {error.strerror}.")
    return arrays


def _stored(path: Path, is_sound: Callable[..., object]) -> Sequence[np.ndarray]:
    # A damaged header can raise nearly anything, and whatever it is, the remedy is to compute again.
    with suppress(Exception), open_archive(path, _MAX_BYTES) as archive:
        entries = (io.BytesIO(read_entry(archive, name)) for name in archive.namelist()[:2])
        arrays = [np.lib.format.read_array(entry, allow_pickle=False) for entry in entries]
        if is_sound(*arrays):
            return arrays
    return []


@contextmanager
def _alone(path: Path, waiting: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(FileLock(path.with_suffix(".lock")).acquire(_WAIT_S))
            except Timeout:
                waiting()
                continue
            except OSError:  # a cache that cannot be written needs no lock
                pass
            break
        yield
