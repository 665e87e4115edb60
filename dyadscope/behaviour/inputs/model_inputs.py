"""What a trained model reads of a recording's features, and where it declines for want of them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.inputs.novelty import Novelty, narrowed
from dyadscope.behaviour.inputs.probes import baseline_weight
from dyadscope.behaviour.study import Recording
from dyadscope.errors import require
from dyadscope.features.blocks import Block, BlockFeatures
from dyadscope.features.stored import Features
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.io.arrays import packed, unpacked
from dyadscope.spans import covers, index_ranges, lengths, runs
from dyadscope.timegrid import TimeGrid

_BRIDGED_S = 0.6  # the model codes across a shorter gap
_SURE = 0.8  # the probability from which the model takes up the coders' "can't tell"
_STRANGE = 4  # times the limits of the spectrum, beyond which nothing is coded from that sound
_CLIP = 8  # standard deviations
_CHUNK = 2048  # steps


@dataclass(frozen=True, eq=False)
class StreamInput:
    """What a network gets of one block: a flag where it is missing, the probes' scores, and components."""

    name: str  # of the block
    centred: bool  # on each recording's own mean
    helps: list[int]  # the behaviours that it is read for
    mean: np.ndarray  # (channels,)
    components: np.ndarray  # (channels, components)
    probes: np.ndarray  # (channels, behaviours that it helps)
    # While training: for each recording, probes that were fitted without its person. A network that saw
    # scores of the probes' own training people would trust them too much.
    held_out: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return 1 + self.probes.shape[1] + self.components.shape[1]


@dataclass(frozen=True, eq=False)
class ModelInputs:
    behaviours: list[str]
    streams: list[StreamInput] = field(default_factory=list)  # none where features are read as they are
    needs: dict[str, list[str]] = field(
        default_factory=dict
    )  # for each behaviour, blocks of which any will do
    correlations: dict[str, dict[str, float]] = field(default_factory=dict)  # by behaviour, then by block
    novelty: dict[str, Novelty] = field(default_factory=dict)  # by block, or under "" for the whole
    bout_s: float = 0.0  # the longest of the behaviours' median bouts
    inherited: bool = False  # from the model that training started from

    @property
    def blocks(self) -> set[str]:
        """All that must be extracted."""
        return {stream.name for stream in self.streams}.union(*self.needs.values())

    def serves(self, recordings: Sequence[Recording], behaviours: Collection[str]) -> bool:
        """Whether these inputs were chosen for these behaviours, from blocks that these recordings have."""
        held = {name for item in recordings for name in blocks_by_name(item.stored)}
        return bool(self.streams) and {*behaviours} <= {*self.behaviours} and self.blocks <= held

    def view(self, features: Features, training_recording: str = "") -> "View":
        """The features as the network reads them."""
        require(
            isinstance(features, BlockFeatures) or not self.streams,
            f"{features.paths[0]} does not say which streams it holds. Give the recording itself, or copy "
            "the .json that `extract` wrote beside it.",
        )
        channels = sum(stream.width for stream in self.streams) or features.channels
        return View(features, self, training_recording, channels)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "streams": [packed(vars(replace(one, held_out={}))) for one in self.streams],
            "novelty": {name: packed(vars(one)) for name, one in self.novelty.items()},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        streams = [StreamInput(**unpacked(one)) for one in stored["streams"]]
        novelty = {name: Novelty(**unpacked(one)) for name, one in stored["novelty"].items()}
        return replace(cls(**stored), streams=streams, novelty=novelty)


class View:
    """One recording's features as a network reads them."""

    def __init__(
        self, features: Features, inputs: ModelInputs, training_recording: str, channels: int
    ) -> None:
        self.features, self.inputs, self._recording = features, inputs, training_recording
        self.grid, self.steps, self.channels = features.grid, features.steps, channels
        self._blocks, self._usable = blocks_by_name(features), dict[str, np.ndarray]()

    def read(self, start: int = 0, stop: int | None = None, without: Collection[str] = ()) -> np.ndarray:
        """(steps, channels). The blocks in `without` count as missing."""
        if not self.inputs.streams:
            return self.features.read(start, stop)
        stop, first = min(stop or self.steps, self.steps), 0
        if stop - start > _CHUNK:
            return np.vstack(
                [self.read(at, min(at + _CHUNK, stop), without) for at in range(start, stop, _CHUNK)]
            )
        values = np.zeros((stop - start, self.channels), np.float32)
        for stream, projection in zip(self.inputs.streams, self._projections, strict=True):
            usable = self.usable(stream.name)[start:stop] & (stream.name not in without)
            values[:, first] = ~usable
            if projection and usable.any():
                _, own = self._blocks[stream.name].on_grid(self.grid, start, stop, *projection)
                values[:, first + 1 : first + stream.width] = own.clip(-_CLIP, _CLIP) * usable[:, None]
            first += stream.width
        return values

    def usable(self, name: str) -> np.ndarray:
        """Whether a block has something to see or hear in each step, of a kind that training had."""
        if name not in self._usable:
            self._usable[name] = self._find_usable(name)
        return self._usable[name]

    def lacks(self, names: Iterable[str]) -> np.ndarray:
        """The steps in which none of these blocks is usable, but for brief gaps."""
        return self._lasting(~np.any([self.usable(name) & ~self._strange(name) for name in names], axis=0))

    def declining(self, outputs: StepOutputs) -> StepOutputs:
        """The network's outputs, with "can't tell" where it is sure of that, or lacks a behaviour's input."""
        learnt = np.zeros_like(outputs.presence) if outputs.cant_tell is None else outputs.cant_tell
        columns = [
            self.lacks(self.inputs.needs.get(label, [""])) | self._lasting(own >= _SURE)
            for label, own in zip(outputs.behaviours, learnt.T, strict=True)
        ]
        return replace(outputs, cant_tell=np.column_stack(columns).astype(np.float32))

    def _lasting(self, flagged: np.ndarray) -> np.ndarray:
        bounds, lasting = runs(flagged), np.zeros_like(flagged)
        bounds = bounds[lengths(bounds) >= min(_BRIDGED_S / self.grid.step_s, self.steps)]
        lasting[index_ranges(*bounds.T)[1]] = True
        return lasting

    def _strange(self, name: str) -> np.ndarray:
        """Where a sound's spectrum is far from training's. Its embedding takes noise for ordinary sound."""
        spectrum = name.replace("sound_embedding", "sound_spectrum", 1)
        block, novelty = self._blocks.get(spectrum), self.inputs.novelty.get(spectrum)
        if spectrum != name and block and novelty and not self.usable(spectrum).all():
            grid, rows, values = judged_steps(block, self.features)
            if len(rows):
                return self._on_steps(grid, rows[novelty.far_out(values, grid.step_s, _STRANGE)])
        return np.zeros(self.steps, bool)

    def _find_usable(self, name: str) -> np.ndarray:
        novelty = self.inputs.novelty.get(name)
        if novelty and not name:
            values = narrowed(self.features.read())
            return ~(novelty.far_out(values, self.grid.step_s) | novelty.empty(values, self.grid.step_s))
        if not (block := self._blocks.get(name)) or block.is_garbled:
            return np.full(self.steps, not name)
        grid, rows, values = judged_steps(block, self.features)
        if novelty and len(rows):
            empty = False if block.marks_presence else novelty.empty(values, grid.step_s)
            rows = rows[~(novelty.far_out(values, grid.step_s) | empty)]
        return self._on_steps(grid, rows)

    def _on_steps(self, grid: TimeGrid, rows: np.ndarray) -> np.ndarray:
        return covers(grid.spans(rows.max(initial=0) + 1)[rows], self.grid.centres(self.steps))

    @cached_property
    def _projections(self) -> list[tuple[np.ndarray, np.ndarray] | None]:
        """For each stream, a matrix and what is then subtracted."""
        return [self._projection(one) if one.name in self._blocks else None for one in self.inputs.streams]

    def _projection(self, stream: StreamInput) -> tuple[np.ndarray, np.ndarray]:
        block, level = self._blocks[stream.name], stream.mean
        require(
            block.channels == len(level),
            f"{block.stored.paths[0]} has other channels than the model's {stream.name}. Extract it again.",
        )
        if stream.centred:
            count, total = 0.0, np.zeros_like(level)
            for first in range(0, block.stored.steps, _CHUNK):
                present, values = block.rows(first, first + _CHUNK)
                count, total = count + present.sum(), total + present @ values
            weight = baseline_weight(count * block.stored.grid.step_s, self.inputs.bout_s)
            level = level + np.float32(weight) * (total / max(count, 1e-3) - level)
        matrix = np.hstack([stream.held_out.get(self._recording, stream.probes), stream.components])
        return matrix, level @ matrix


def blocks_by_name(features: Features) -> dict[str, Block]:
    return {block.name: block for block in features.blocks} if isinstance(features, BlockFeatures) else {}


def judged_steps(block: Block, features: Features) -> tuple[TimeGrid, np.ndarray, np.ndarray]:
    """A grid, its steps in which the block has something to see or hear, and their `narrowed` values.

    It is the coarser of the model's grid and the stream's own, however the block is stored.
    """
    own = TimeGrid(rate, 1, 1) if (rate := STREAMS[block.stream].rate) else block.stored.grid
    grid = max(own, features.grid, key=lambda one: one.step_s)
    steps, kept = (
        grid.steps_in(features.grid.duration(features.steps)),
        narrowed(np.eye(block.channels, dtype=np.float32)),
    )
    parts = [
        block.on_grid(grid, first, min(first + _CHUNK, steps), kept) for first in range(0, steps, _CHUNK)
    ]
    present = np.concatenate([share >= 0.5 for share, _ in parts])
    return (
        grid,
        np.flatnonzero(present),
        np.vstack([values[share >= 0.5].astype(np.float16) for share, values in parts]),
    )
