"""Data loaders that share batches among processes, so that results do not depend on their number."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset, DistributedSampler

Item = TypeVar("Item")
Batch = TypeVar("Batch")


def rank_and_world() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def shared_seed(data: LightningDataModule) -> int:
    """The seed that `seed_everything` or `torch.manual_seed` gave the first process."""
    return data.trainer.strategy.broadcast(torch.initial_seed()) if data.trainer else torch.initial_seed()


def training_loader(
    draw: Callable[[np.random.Generator], Sequence[Sequence[Item]]],
    build: Callable[[Sequence[Item], bool], Batch],
    seed: int,
    workers: int = 0,
) -> DataLoader[Batch]:
    """`draw(rng)` lists an epoch's global batches, and each process builds its part of each.

    A process left with nothing still has to join the step, so it builds another's item with
    `build(items, False)`, which must carry no weight in the loss.
    """
    return DataLoader(_Batches(build), batch_size=None, sampler=_PartSampler(draw, seed), num_workers=workers)


def evaluation_loader(
    batches: Sequence[Item], build: Callable[[Item], Batch], workers: int = 0, pad: bool = True
) -> DataLoader[Batch]:
    """Whole batches, dealt out in turn. `pad` repeats some to fill the last round, so key results by name."""
    _, world = rank_and_world()
    count = -(-len(batches) // world) * world if pad else len(batches)
    sampler = _TurnSampler([batches[index % len(batches)] for index in range(count)])
    return DataLoader(_Batches(build), batch_size=None, sampler=sampler, num_workers=workers)


class _Sampler(DistributedSampler[Any]):
    """Lightning leaves a `DistributedSampler` as it is, where it would shard any other again."""

    def __init__(self, batches: Sequence[Any]) -> None:
        rank, world = rank_and_world()
        super().__init__(batches, world, rank, shuffle=False)  # type: ignore[arg-type]
        self.batches = batches


class _TurnSampler(_Sampler):
    def __len__(self) -> int:
        return len(self.batches[self.rank :: self.num_replicas])

    def __iter__(self) -> Iterator[Any]:
        return ((batch,) for batch in self.batches[self.rank :: self.num_replicas])


class _PartSampler(_Sampler):
    def __init__(self, draw: Callable[[np.random.Generator], Sequence[Sequence[Any]]], seed: int) -> None:
        super().__init__([])
        self.draw, self.seed = draw, seed
        self.set_epoch(0)

    def set_epoch(self, epoch: int) -> None:
        self.batches = self.draw(np.random.default_rng([self.seed, epoch]))

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Any]:
        for batch in self.batches:
            part = batch[self.rank :: self.num_replicas]
            yield (part, True) if len(part) else (batch[:1], False)


class _Batches(Dataset[Batch]):
    def __init__(self, build: Callable[..., Batch]) -> None:
        self.build = build

    def __getitem__(self, arguments: Any) -> Batch:
        return self.build(*arguments)
