"""Losses on a localizer's (batch, steps, behaviours, 4) output. Uncoded steps and padding weigh nothing."""

import torch
import torch.nn.functional as F
from torch import Tensor

from datamodules.behaviour_batches import Batch
from lightning_modules.distributed import global_mean

FOCAL_GAMMA = 2


def focal_and_squared_error(out: Tensor, batch: Batch) -> Tensor:
    """The paper's: focal loss on every step, and squared error in the distances on positive steps."""
    out, inside = out[batch.coded], batch.inside[batch.coded]
    entropy = F.binary_cross_entropy_with_logits(out[..., 0], inside.float(), reduction="none")
    focal = (1 - torch.exp(-entropy)) ** FOCAL_GAMMA * entropy
    loss = global_mean(focal.sum(), batch.coded.sum() * out.shape[1])
    if out.shape[-1] > 1:
        error = (out[..., 2:] - batch.distances[batch.coded])[inside]
        loss = loss + global_mean(error.square().sum(), 2 * inside.sum())
    return loss


def overlap_and_quality(out: Tensor, batch: Batch, typical_steps: float) -> Tensor:
    """Ours: presence, the t-IoU of each step's proposal, and a score that predicts that t-IoU."""
    coded = batch.coded[..., None].float()
    owned = ((batch.distances[..., 0] > 0) & batch.coded[..., None]).nonzero(as_tuple=True)
    said, true = out[owned][:, 2:], batch.distances[owned]
    overlap = torch.minimum(said, true).sum(1) / torch.maximum(said, true).sum(1)
    # AP counts a long bout once, though it has many steps.
    weight = (true.sum(1).clamp(min=1) / typical_steps) ** -0.5
    quality = torch.zeros_like(batch.covered).index_put(owned, overlap.detach())
    targets = torch.stack([batch.covered, quality], dim=-1)
    entropy = F.binary_cross_entropy_with_logits(out[..., :2], targets, coded[..., None], reduction="sum")
    return global_mean(entropy + 2 * (weight * (1 - overlap)).sum(), coded.sum())
