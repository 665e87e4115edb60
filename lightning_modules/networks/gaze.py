"""Networks that give a window of gaze the log-odds of the case group."""

import numpy as np
import torch
from torch import Tensor, nn

from dyadscope.gaze.windows import Windows
from dyadscope.hardware import has_bf16
from lightning_modules.networks.gru import FastGRU, runs_of_steps

_BFLOAT16_FROM = 128  # narrower layers gain nothing from it


class AttentionGRU(nn.Module):
    """A GRU encoder, one decoder step with additive attention, and a two-way softmax."""

    def __init__(
        self, channels: int, hidden: int, layers: int, bfloat16: bool = True, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.in_bfloat16 = bfloat16 and hidden >= _BFLOAT16_FROM and has_bf16(torch.device("cpu"))
        self.encoder = FastGRU(channels, hidden, layers)
        self.decoder = nn.GRU(1, hidden, layers)
        self.key = nn.Linear(hidden, hidden, bias=False)
        self.query = nn.Linear(hidden, hidden)
        self.energy = nn.Linear(hidden, 1, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.classify = nn.Linear(2 * hidden, 2)

    def forward(self, windows: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Log-odds (batch,) and attention (batch, time), from (batch, time, channels) padded at the end."""
        dtype = torch.bfloat16 if self.in_bfloat16 and windows.is_cpu else windows.dtype
        states, last = self.encoder.encode(windows.transpose(0, 1).to(dtype).contiguous(), lengths)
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
        weights = attention.to(states.dtype)[..., None].split(len(runs[0]))
        parts = [(run * weight).sum(0) for run, weight in zip(runs, weights, strict=True)]
        context = torch.stack(parts).sum(0, dtype=decoded.dtype)

        logits = self.classify(self.dropout(torch.cat([decoded, context], 1))).float()
        return logits[:, 1] - logits[:, 0], attention.t()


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


@torch.inference_mode()
def score_windows(network: nn.Module, windows: Windows, batch_size: int = 512) -> np.ndarray:
    """The log-odds of every window."""
    device, log_odds = next(network.eval().parameters()).device, []
    for batch in windows.batches(batch_size):
        log_odds.append(network(*(torch.from_numpy(part).to(device) for part in windows.take(batch)))[0])
    return torch.cat(log_odds).cpu().numpy()
