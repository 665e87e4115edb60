"""Sharing batches among processes, so that the result does not depend on how many there are."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset, Sampler

Item = TypeVar("Item")
Batch = TypeVar("Batch")


def rank_and_world() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def training_loader(
    draw: Callable[[np.random.Generator, int], Sequence[Sequence[Item]]],
    build: Callable[[Sequence[Item], bool], Batch],
    seed: int,
    workers: int = 0,
) -> DataLoader[Batch]:
    """`draw(rng, epoch)` lists an epoch's global batches, and each process builds its part of each.

    A process left with nothing still has to join the step, so it builds another's item with
    `build(items, False)`, which must carry no weight in the loss.
    """
    return DataLoader(_Built(build), batch_size=None, sampler=_Parts(draw, seed), num_workers=workers)


def scoring_loader(
    batches: Sequence[Item], build: Callable[[Item], Batch], workers: int = 0
) -> DataLoader[Batch]:
    """Whole batches, dealt out in turn. Some are repeated to fill the last round, so key results by name."""
    rank, world = rank_and_world()
    rounds = -(-len(batches) // world)
    mine = [(batches[(turn * world + rank) % len(batches)],) for turn in range(rounds)]
    return DataLoader(_Built(build), batch_size=None, sampler=mine, num_workers=workers)


class _Parts(Sampler[tuple[Sequence[Item], bool]], Generic[Item]):
    def __init__(
        self, draw: Callable[[np.random.Generator, int], Sequence[Sequence[Item]]], seed: int
    ) -> None:
        self.draw, self.seed = draw, seed
        self.rank, self.world = rank_and_world()
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        self.batches = self.draw(np.random.default_rng([self.seed, epoch]), epoch)

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[tuple[Sequence[Item], bool]]:
        for batch in self.batches:
            part = batch[self.rank :: self.world]
            yield (part, True) if len(part) else (batch[:1], False)


class _Built(Dataset[Batch]):
    def __init__(self, build: Callable[..., Batch]) -> None:
        self.build = build

    def __getitem__(self, arguments: Any) -> Batch:
        return self.build(*arguments)
