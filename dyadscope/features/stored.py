"""A recording's features on disk, read a piece at a time."""

import mmap
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np

from dyadscope import limits
from dyadscope.errors import InputError, require
from dyadscope.timegrid import TimeGrid

_SCAN_STEPS = 2048


@dataclass(frozen=True)
class Features:
    """One or more `.npy` files of steps × channels on one time grid, side by side.

    Files are mapped for each read, so a large study holds neither memory nor file handles.
    """

    paths: tuple[Path, ...]
    grid: TimeGrid
    steps: int
    channels: int
    pool: int = 1  # stored steps averaged into each step that is read

    @classmethod
    def open(cls, paths: Sequence[Path], grid: TimeGrid) -> Self:
        steps, channels = zip(*(_map(path).shape for path in paths), strict=True)
        if len(set(steps)) > 1:
            raise InputError(
                f"{', '.join(map(str, paths))}: the streams differ in length. Extract them again."
            )
        return cls(tuple(paths), grid, steps[0], sum(channels))

    def pooled(self, factor: int) -> "Features":
        steps = -(-self.steps // factor)
        return replace(self, grid=self.grid.pooled(factor), steps=steps, pool=self.pool * factor)

    def read(self, start: int = 0, stop: int | None = None, *, columns: slice = slice(None)) -> np.ndarray:
        """(steps, each file's `columns`), in float16 where the files are, and otherwise in float32."""
        rows = slice(start * self.pool, None if stop is None else stop * self.pool)
        values = np.concatenate([remap()[rows, columns] for remap in self._mappers], axis=1)
        if self.pool > 1:
            firsts = np.arange(0, len(values), self.pool)
            counts = np.diff(firsts, append=len(values))
            values = np.add.reduceat(values.astype(np.float32), firsts) / counts[:, None]
        return values if values.dtype == np.float16 else values.astype(np.float32, copy=False)

    @cached_property
    def _mappers(self) -> list[Callable[[], np.ndarray]]:
        """A function to map each file. Headers are parsed once, as that takes far longer than a read."""
        return [
            partial(_remap, path, array.shape, array.dtype, array.offset, array.strides)
            for path, array in zip(self.paths, map(_map, self.paths), strict=True)
        ]

    @cached_property
    def checksum(self) -> int:
        """A CRC of all values. Refuses any that is not finite."""
        checksum = 0
        for start in range(0, self.steps, _SCAN_STEPS):
            with np.errstate(over="ignore", invalid="ignore"):
                values = np.ascontiguousarray(self.read(start, start + _SCAN_STEPS))
            if not all_finite(values):
                step, channel = np.argwhere(~np.isfinite(values))[0]
                raise InputError(
                    f"{', '.join(map(str, self.paths))}: step {start + step}, channel {channel} is "
                    f"{values[step, channel]}. Features may not hold NaN or infinity: extract them again."
                )
            checksum = zlib.crc32(values.data, checksum)
        return checksum


def all_finite(values: np.ndarray) -> bool:
    if values.dtype == np.float16:  # NumPy converts halves one at a time; the exponent's bits say the same
        return bool((values.view(np.uint16) & 0x7FFF).max(initial=0) < 0x7C00)
    return bool(np.isfinite(values).all())


def _remap(
    path: Path, shape: tuple[int, ...], dtype: np.dtype, offset: int, strides: tuple[int, ...]
) -> np.ndarray:
    with path.open("rb") as file:
        return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), offset, strides)


def _map(path: Path) -> np.memmap:
    """Memory-map a `.npy` of steps × channels. This never unpickles."""
    limits.require_file(path, limits.FEATURE_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):
            array = np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception as error:  # NumPy parses the header as Python, which fails in many ways
        raise InputError(
            f"{path} is cut short or is not a .npy array of numbers ({str(error)[:200]}). "
            "Copy or extract it again."
        ) from None
    require(
        array.ndim == 2 and array.size and array.dtype.kind in "fiub",
        f"{path} holds {array.dtype} values of shape {array.shape}. Save numbers as steps × channels.",
    )
    require(
        array.shape[1] <= limits.CHANNELS,
        f"{path} has {array.shape[1]:,} channels, over the limit of {limits.CHANNELS:,}. "
        "Save it as steps × channels.",
    )
    return array
