"""Keeping landmarks and regions, so that each video is searched for faces once."""

import hashlib
import logging
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from dyadscope.storage import replacing

FORMAT = 1


def cached(
    folder: Path, kind: str, inputs: Iterable[object], compute: Callable[[], Sequence[np.ndarray]]
) -> Sequence[np.ndarray]:
    """The arrays that `compute` gives. `inputs` is everything that they depend on."""
    digest = hashlib.sha256()
    for value in inputs:
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    path = folder / f"{kind}-{FORMAT}" / f"{digest.hexdigest()[:24]}.npz"
    try:
        with path.open("rb") as file, np.load(file) as stored:
            return list(stored.values())
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        arrays = compute()
    try:
        with replacing(path) as partial:
            np.savez(partial, *arrays)
    except OSError as error:
        logging.getLogger("dyadscope").warning(f"The {kind} cannot be kept in {folder}: {error.strerror}.")
    return arrays
