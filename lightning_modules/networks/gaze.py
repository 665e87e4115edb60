"""Networks that give a window of gaze the log-odds of the case group."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dyadscope.gaze.preprocessing.encoding import MOST_PAIRED, Encoding
from dyadscope.gaze.preprocessing.windows import Windows
from dyadscope.hardware import has_bf16
from lightning_modules.networks.backbone import build_backbone
from lightning_modules.networks.gru import FastGRU, runs_of_steps

_BFLOAT16_FROM = 128  # narrower layers gain nothing from it


class Transitions(nn.Module):
    """Adds a channel for each move from one region to another.

    A GRU can learn these itself, but a faint difference in order takes it many times as long.
    """

    moves: Tensor

    def __init__(self, regions: int) -> None:
        super().__init__()
        self.regions = regions
        # A row for each (before, after), numbered from 1, with 0 for no region.
        # These channels are sparse, so they are scaled up.
        is_move = nn.functional.pad(1 - torch.eye(regions), (1, 0, 1, 0)).flatten().bool()
        self.register_buffer("moves", 2 * regions * torch.eye(len(is_move))[:, is_move], persistent=False)

    def forward(self, steps: Tensor) -> Tensor:
        """From (time, batch, channels)."""
        numbers = torch.arange(1, self.regions + 1, dtype=steps.dtype, device=steps.device)
        after = (steps[..., : self.regions] @ numbers).long().clamp(0, self.regions)
        before = nn.functional.pad(after, (0, 0, 1, -1))
        return torch.cat([steps, nn.functional.embedding(before * (self.regions + 1) + after, self.moves)], 2)


class AttentionGRU(nn.Module):
    """A GRU encoder, one decoder step with additive attention, and a two-way softmax."""

    def __init__(
        self,
        channels: int,
        regions: int,
        hidden: int,
        layers: int,
        transitions: bool = False,
        bfloat16: bool = True,
    ) -> None:
        """The first `regions` of the `channels` are one-hot."""
        super().__init__()
        self.in_bfloat16 = bfloat16 and hidden >= _BFLOAT16_FROM and has_bf16(torch.device("cpu"))
        self.transitions = Transitions(regions) if transitions and 1 < regions <= MOST_PAIRED else None
        self.encoder = FastGRU(
            channels + (regions * (regions - 1) if self.transitions else 0), hidden, layers
        )
        self.decoder = nn.GRU(1, hidden, layers)
        self.key = nn.Linear(hidden, hidden, bias=False)
        self.query = nn.Linear(hidden, hidden)
        self.energy = nn.Linear(hidden, 1, bias=False)
        self.classify = nn.Linear(2 * hidden, 2)

    def forward(self, windows: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Log-odds (batch,) and attention (batch, time), from (batch, time, channels) padded at the end."""
        dtype = torch.bfloat16 if self.in_bfloat16 and windows.is_cpu else windows.dtype
        steps = windows.transpose(0, 1).contiguous()
        steps = self.transitions(steps) if self.transitions else steps
        states, last = self.encoder.encode(steps.to(dtype), lengths)
        decoded = self.decoder(windows.new_ones(1, len(windows), 1), last.to(windows.dtype))[0][0]

        # v · tanh(a) is 2 v · sigmoid(2a) less a constant, which the softmax removes.
        key, query, energy = (
            (2 * value).to(states.dtype)
            for value in (self.key.weight.t(), self.query(decoded), self.energy.weight[0])
        )
        runs = runs_of_steps(states, states.shape[2]) if states.is_cpu else (states,)
        scores = torch.cat([(run @ key).add_(query).sigmoid_() @ energy for run in runs])  # (time, batch)
        padding = torch.arange(len(states), device=states.device)[:, None] >= lengths
        attention = scores.float().masked_fill(padding, -torch.inf).softmax(0)
        context = _weighted_sum(states, attention.to(states.dtype))

        logits = self.classify(torch.cat([decoded, context.to(decoded.dtype)], 1)).float()
        return logits[:, 1] - logits[:, 0], attention.t()


def _weighted_sum(states: Tensor, weights: Tensor) -> Tensor:
    """Over time, from (time, batch, hidden) and (time, batch)."""
    if torch.is_grad_enabled() or not states.is_cpu:
        return (states * weights[..., None]).sum(0)
    rows = (
        torch.arange(weights.numel()).view_as(weights).t()
    )  # one pass, with no product the size of `states`
    return nn.functional.embedding_bag(rows, states.flatten(0, 1), mode="sum", per_sample_weights=weights.t())


class ShallowCNN(nn.Module):
    """The paper's baseline: six sigmoid convolution units, concatenated, then one affine output."""

    def __init__(self, channels: int, steps: int, units: int = 6, kernel: int = 5) -> None:
        super().__init__()
        self.convolve = nn.Conv1d(channels, units, kernel, padding="same")
        self.classify = nn.Linear(units * steps, 1)

    def forward(self, windows: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """As `AttentionGRU`, with every real step weighted alike."""
        real = torch.arange(windows.shape[1], device=windows.device) < lengths[:, None]
        units = self.convolve((windows * real[..., None]).transpose(1, 2)).sigmoid()
        centred = (units - 0.5) * real[:, None]
        return self.classify(centred.flatten(1))[:, 0].float(), real / lengths[:, None]


class BackboneClassifier(nn.Module):
    """A user's backbone, with attention pooling over its steps and one linear output."""

    def __init__(self, channels: int, backbone: Any) -> None:
        super().__init__()
        self.backbone, width = build_backbone(backbone, channels)
        self.energy, self.classify = nn.Linear(width, 1, bias=False), nn.Linear(width, 1)

    def forward(self, windows: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """As `AttentionGRU`."""
        real = torch.arange(windows.shape[1], device=windows.device) < lengths[:, None]
        states = self.backbone(windows * real[..., None], real).masked_fill(~real[..., None], 0)
        attention = self.energy(states)[..., 0].float().masked_fill(~real, -torch.inf).softmax(1)
        return self.classify((states * attention[..., None]).sum(1))[:, 0].float(), attention


def build_classifier(
    encoding: Encoding, steps: int, kind: str = "gru", backbone: Any = None, **sizes: Any
) -> nn.Module:
    """An untrained network for windows of `steps` steps in that encoding."""
    if backbone:
        return BackboneClassifier(encoding.channels, backbone)
    if kind == "cnn":
        return ShallowCNN(encoding.channels, steps)
    return AttentionGRU(encoding.channels, len(encoding.regions), **sizes)


@torch.inference_mode()
def score_windows(network: nn.Module, windows: Windows, batch_size: int = 512) -> np.ndarray:
    """The log-odds of every window."""
    device, log_odds = next(network.eval().parameters()).device, []
    for batch in windows.batches(batch_size):
        log_odds.append(network(*(torch.from_numpy(part).to(device) for part in windows.take(batch)))[0])
    return torch.cat(log_odds).cpu().numpy()
