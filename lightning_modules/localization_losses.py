"""A localizer's losses. Padding weighs nothing, nor does a behaviour at a step where it was not coded."""

import torch
import torch.nn.functional as F
from torch import Tensor

from datamodules.behaviour_batches import Batch
from lightning_modules.distributed import global_mean
from lightning_modules.networks.heads import Heads

FOCAL_GAMMA = 2
OVERLAP_WEIGHT = 2


def focal_and_squared_error(heads: Heads, batch: Batch) -> Tensor:
    """The paper's: focal loss on every step, and squared error in the distances on positive steps."""
    logits, inside = heads.presence[batch.coded], batch.inside[batch.coded]
    entropy = F.binary_cross_entropy_with_logits(logits, inside.float(), reduction="none")
    focal = (1 - torch.exp(-entropy)) ** FOCAL_GAMMA * entropy
    loss = global_mean(focal.sum(), batch.coded.sum())
    for stage in heads.stages:
        error = (stage[..., 1:] - batch.distances)[batch.coded][inside]
        loss = loss + global_mean(error.square().sum(), 2 * inside.sum())
    return loss


def overlap_and_quality(heads: Heads, batch: Batch, typical_steps: float) -> Tensor:
    """Ours: presence and boundaries, the t-IoU of each step's proposal, and a score that predicts it."""
    coded = batch.coded.float()
    assert heads.boundaries is not None
    marks = torch.cat([heads.presence[..., None], heads.boundaries], dim=-1)
    total = F.binary_cross_entropy_with_logits(marks, batch.marks, coded[..., None], reduction="sum")
    if heads.cant_tell is not None:
        watched, unclear = (batch.coded | batch.unclear).float(), batch.unclear.float()
        total = total + F.binary_cross_entropy_with_logits(heads.cant_tell, unclear, watched, reduction="sum")
    owned = ((batch.distances[..., 0] > 0) & batch.coded).flatten().nonzero()[:, 0]
    true = batch.distances.view(-1, 2)[owned]
    # AP counts a long bout once, though it has many steps.
    weight = (true.sum(1).clamp(min=1) / typical_steps) ** -0.5
    weights = coded.flatten().index_copy(0, owned, weight).view(batch.inside.shape)
    for stage in heads.stages:
        said, scores = stage.view(-1, 3).index_select(0, owned)[:, 1:], stage[..., 0]
        overlap = torch.minimum(said, true).sum(1) / torch.maximum(said, true).sum(1)
        quality = overlap.new_zeros(scores.numel()).index_copy(0, owned, overlap.detach()).view(scores.shape)
        total = total + F.binary_cross_entropy_with_logits(scores, quality, weights, reduction="sum")
        total = total + OVERLAP_WEIGHT * (weight * (1 - overlap)).sum()
    return global_mean(total, coded.sum() / coded.shape[2])
