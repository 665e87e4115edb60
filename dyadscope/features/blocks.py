"""Features made of several streams and sources, each stored at its own rate and read on one time grid."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dyadscope.features.stored import Features
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.threads import one_blas_thread
from dyadscope.timegrid import TimeGrid

_CHUNK = 512  # steps


def block_name(stream: str, source: str) -> str:
    return f"{stream} of {source}" if source else stream


def stream_of(name: str) -> str:
    """The stream in a `block_name`."""
    return name.partition(" ")[0]


def is_face(name: str) -> bool:
    """Whether a stream or a block depends on which face is the child's."""
    return "face" in STREAMS[stream_of(name)].options


@dataclass(frozen=True)
class Block:
    """One stream of one source."""

    stream: str
    stored: Features
    source: str = ""  # none for the main video and the main sound
    offset: float = 0.0  # the second on the recording's clock at which the source starts
    columns: tuple[int, int] | None = None  # the first and one past the last, in a file of several streams

    @property
    def name(self) -> str:
        return block_name(self.stream, self.source)

    @property
    def marks_presence(self) -> bool:
        return STREAMS[self.stream].rate is not None

    @property
    def channels(self) -> int:
        """Besides the one that marks presence."""
        first, stop = self.columns or (0, self.stored.channels)
        return stop - first - self.marks_presence

    @property
    def is_garbled(self) -> bool:
        """Whether the channel that marks presence holds anything but shares."""
        first = self.columns[0] if self.columns else 0
        return self.marks_presence and bool(
            (abs(self.stored.read(columns=slice(first, first + 1)) - 0.5) > 0.6).any()
        )

    def rows(self, start: int = 0, stop: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Stored steps: the share of each that has something to see or hear, and its values."""
        values = self.stored.read(start, stop, columns=slice(*self.columns or (None,)))
        if self.marks_presence:
            return values[:, 0].astype(np.float32), values[:, 1:]
        return np.ones(len(values), np.float32), values

    def on_grid(
        self,
        grid: TimeGrid,
        start: int,
        stop: int,
        matrix: np.ndarray | None = None,
        shift: np.ndarray | float = 0.0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `rows`, for the steps of `grid`: finer rows are averaged, and coarser ones interpolated.

        The stored values are first multiplied by `matrix`, if there is one, and lessened by `shift`.
        """
        own, length = self.stored.grid, self.stored.steps
        centres = own.to_steps(grid.to_seconds(np.arange(start, stop)) - self.offset) + 0.5
        reach = max(grid.step_s / own.step_s, 1) / 2
        edges = np.round([centres - reach, centres + reach], 6).clip(0, length)
        first = min(int(edges[0, 0]), length - 1)
        present, values = self.rows(first, max(int(np.ceil(edges[1, -1])), first + 1))
        if matrix is not None:
            with one_blas_thread():
                values = values.astype(np.float32) @ matrix
        weighted = np.column_stack([present, present[:, None] * (values - shift)])
        totals = np.cumsum(weighted, axis=0, dtype=float)
        row = np.minimum(edges.astype(int) - first, len(weighted) - 1)
        lower, upper = totals[row] - weighted[row] * (row + first + 1 - edges)[..., None]
        sums = (upper - lower).astype(np.float32)
        share = (sums[:, 0] / (edges[1] - edges[0]).clip(min=1e-3)).astype(np.float32).round(3)
        return share, sums[:, 1:] / sums[:, :1].clip(min=1e-3) * (share[:, None] > 0)


@dataclass(frozen=True)
class BlockFeatures(Features):
    """Blocks side by side. A recording need not have the blocks that another has."""

    blocks: tuple[Block, ...] = ()

    @classmethod
    def of(cls, blocks: Sequence[Block], grid: TimeGrid, steps: int) -> Self:
        paths = tuple(dict.fromkeys(block.stored.paths[0] for block in blocks))
        channels = sum(block.channels + block.marks_presence for block in blocks)
        return cls(paths, grid, steps, channels, blocks=tuple(blocks))

    def read(self, start: int = 0, stop: int | None = None, *, columns: slice = slice(None)) -> np.ndarray:
        stop = min(stop or self.steps, self.steps)
        values = np.empty((stop - start, self.channels), np.float16)
        for first in range(start, stop, _CHUNK):
            values[first - start :][:_CHUNK] = self._read_chunk(first, min(first + _CHUNK, stop))
        return values[:, columns]

    def _read_chunk(self, start: int, stop: int) -> np.ndarray:
        parts = []
        for block in self.blocks:
            share, values = block.on_grid(self.grid, start, stop)
            parts += [share[:, None], values] if block.marks_presence else [values]
        return np.hstack(parts)

    @cached_property
    def checksum(self) -> int:
        facts = [(block.name, round(block.offset, 3), block.stored.checksum) for block in self.blocks]
        return zlib.crc32(repr(facts).encode())
