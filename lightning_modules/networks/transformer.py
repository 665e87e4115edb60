"""The paper's localizer: one encoder layer over the whole recording, a shared trunk and two heads."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from lightning_modules.networks.heads import Heads, Network

HEADS = 16
FEED_FORWARD = 168
TRUNK = (1024, 512)


class PaperTransformer(Network):
    loss = "focal"
    behaviour_parameters = ("classify.", "regress.")

    def __init__(self, channels: int, behaviours: int, regression: bool = True) -> None:
        super().__init__()
        width = -(-channels // HEADS) * HEADS
        self.project = nn.Identity() if width == channels else nn.Linear(channels, width)
        self.attention = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, FEED_FORWARD), nn.GELU(), nn.Linear(FEED_FORWARD, width)
        )
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.trunk = nn.Sequential()
        for inputs, outputs in zip((width, *TRUNK), TRUNK, strict=False):
            self.trunk.extend([nn.Linear(inputs, outputs), GlobalBatchNorm(outputs), nn.ReLU()])
        self.classify = nn.Linear(TRUNK[-1], 2 * behaviours)
        self.regress = nn.Linear(TRUNK[-1], 2 * behaviours) if regression else None

    @property
    def description(self) -> str:
        heads = (
            "a classification head alone" if self.regress is None else "classification and regression heads"
        )
        return f"a one-layer transformer encoder with {heads} (after arXiv:2404.05849)"

    def forward(self, features: Tensor, mask: Tensor, backwards: Tensor | None = None) -> Heads:
        x = self.project(features)
        x = x + sinusoids(x.shape[1], x.shape[2]).to(x)
        padding = ~mask & mask.any(dim=1, keepdim=True)  # attention needs something to look at
        x = self.norms[0](x + self.attention(x, x, x, key_padding_mask=padding, need_weights=False)[0])
        x = self.norms[1](x + self.feed_forward(x))

        hidden = self.trunk(x[mask])  # (real steps, 512): BatchNorm never sees padding
        # A two-way softmax is the sigmoid of the difference between its logits.
        out = self.classify(hidden).unflatten(1, (-1, 2)).diff().float()
        if self.regress is not None:
            out = torch.cat([out, self.regress(hidden).unflatten(1, (-1, 2))], dim=-1)
        out = out.new_zeros(*mask.shape, *out.shape[1:]).index_put((mask,), out)
        return Heads(out[..., 0], None, [] if self.regress is None else [out])


class GlobalBatchNorm(nn.BatchNorm1d):
    """BatchNorm over the rows of every process. Unlike SyncBatchNorm, it also runs on the CPU."""

    running_mean: Tensor
    running_var: Tensor

    def forward(self, rows: Tensor) -> Tensor:
        if not self.training:
            return super().forward(rows)
        rows = rows.float()
        count = _Total.apply(rows.new_tensor(len(rows)))
        mean = _Total.apply(rows.sum(0)) / count
        variance = _Total.apply((rows - mean).square().sum(0)) / count
        with torch.no_grad():
            self.running_mean.lerp_(mean, self.momentum or 0.0)
            self.running_var.lerp_(variance * count / (count - 1).clamp(min=1), self.momentum or 0.0)
        return (rows - mean) * (variance + self.eps).rsqrt() * self.weight + self.bias


class _Total(torch.autograd.Function):
    """The sum over processes, whose gradient is the sum over processes too."""

    @staticmethod
    def forward(ctx: object, values: Tensor) -> Tensor:
        values = values.clone(memory_format=torch.contiguous_format)
        if dist.is_initialized():
            dist.all_reduce(values)
        return values

    @staticmethod
    def backward(ctx: object, *gradients: Tensor) -> Tensor:
        return _Total.forward(ctx, gradients[0])


def sinusoids(steps: int, width: int) -> Tensor:
    angles = torch.arange(steps)[:, None] * 10000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
