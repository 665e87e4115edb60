"""Steps × channels that are collected on disk, so that a day's sound needs no more memory than a minute's."""

import shutil
import tempfile
import weakref
from pathlib import Path
from typing import IO

import numpy as np

from dyadscope.features.stored import all_finite

_CHUNK = 1024  # steps


def write_header(file: IO[bytes], steps: int, channels: int) -> None:
    """Start a `.npy` of float16 values."""
    header = {"descr": "<f2", "fortran_order": False, "shape": (steps, channels)}
    np.lib.format.write_array_header_1_0(file, header)


class Spool:
    """It starts as zeros."""

    def __init__(self, folder: Path, steps: int, channels: int) -> None:
        self.steps, self.channels, self.is_finite = steps, channels, True
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.truncate(2 * steps * channels)

    def write(self, first: int, values: np.ndarray) -> None:
        values = values.astype("<f2")
        self.is_finite &= all_finite(values)
        self._file.seek(2 * first * self.channels)
        self._file.write(values.tobytes())

    def clear(self, first: int, stop: int) -> None:
        for start in range(first, stop, _CHUNK):
            self.write(start, np.zeros((min(stop - start, _CHUNK), self.channels), np.float16))

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            write_header(file, self.steps, self.channels)
            self._file.seek(0)
            shutil.copyfileobj(self._file, file)
