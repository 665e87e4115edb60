"""Sums and results over all processes."""

from typing import TypeVar

import torch
import torch.distributed as dist
from lightning import LightningModule
from torch import Tensor

from datamodules.distributed import rank_and_world

Key = TypeVar("Key")
Result = TypeVar("Result")


def global_mean(total: Tensor, count: Tensor) -> Tensor:
    """This process's term of a mean over the global batch, scaled for DDP's averaging of gradients."""
    _, world = rank_and_world()
    count = count.detach().to(torch.float32, copy=True)
    if world > 1:
        dist.all_reduce(count)
    return total * world / count.clamp(min=1)


def gather_keyed(results: dict[Key, Result]) -> dict[Key, Result]:
    """Every process's results, each key once and in order. Tensors must be on the CPU."""
    _, world = rank_and_world()
    parts = [results] * world
    if world > 1:
        dist.all_gather_object(parts, results)
    return dict(sorted({key: value for part in parts for key, value in part.items()}.items()))


def log_gathered(module: LightningModule, metrics: dict[str, float]) -> None:
    """Log metrics that every process has computed alike, which `max` leaves exactly as they are."""
    module.log_dict(metrics, sync_dist=True, reduce_fx="max")
