"""The default localizer: a pyramid of convolutions and windowed self-attention, linear in length."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HEADS = 4
WINDOW = 32


class PyramidTransformer(nn.Module):
    """Each level halves the steps. The way back up adds what coarse levels saw to each single step."""

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, behaviours: int, width: int, levels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))
        self.project = nn.Linear(channels, width)
        self.core = Level(width, 0, levels)
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * behaviours))

    def standardize(self, mean: Tensor, deviation: Tensor) -> None:
        """A channel that never varies in training is switched off."""
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(deviation > 1e-6 * mean.abs(), 1 / deviation, 0))

    def forward(self, features: Tensor, mask: Tensor) -> Tensor:
        """(batch, steps, behaviours, 4), laid out as StepOutputs but with logits for probabilities."""
        x = self.project((features - self.mean).mul_(self.scale))
        x = self.core(x, mask[..., None].to(x.dtype))
        with torch.autocast(x.device.type, enabled=False):
            out = self.head(x.float()).unflatten(2, (-1, 4))
        return torch.cat([out[..., :2] - 1.5, (out[..., 2:] + 1.5).clamp(max=10).exp()], dim=-1)


class Level(nn.Module):
    def __init__(self, width: int, depth: int, levels: int) -> None:
        super().__init__()
        self.before = Convolution(width)
        self.attention = WindowAttention(width, shift=WINDOW // 2 * (depth % 2)) if depth >= 2 else None
        self.below = Level(width, depth + 1, levels) if depth < levels else None
        if self.below is not None:
            self.pool, self.unpool = nn.Linear(2 * width, width), nn.Linear(width, 2 * width)
            self.after = Convolution(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (batch, steps, width). mask: (batch, steps, 1), with 0 for padding."""
        x = self.before(x, mask)
        if self.attention is not None:
            x = self.attention(x, mask)
        if self.below is None:
            return x
        batch, steps, width = x.shape
        pairs = F.pad(x * mask, (0, 0, 0, steps % 2)).reshape(batch, -1, 2 * width)
        context = self.unpool(self.below(self.pool(pairs), mask[:, ::2]))
        return self.after(x + context.reshape(batch, -1, width)[:, :steps], mask)


class Convolution(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.convolve = nn.Conv2d(width, width, (1, 3), padding=(0, 1))  # 2-D, for channels-last kernels
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        y = self.convolve((self.norm(x) * mask).mT[:, :, None])[:, :, 0].mT
        return x + self.out(F.gelu(y))


class WindowAttention(nn.Module):
    """Self-attention within windows of WINDOW steps, with a learnt bias for each distance."""

    def __init__(self, width: int, shift: int) -> None:
        super().__init__()
        self.shift = shift
        self.norm = nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        slopes = 0.5 ** torch.arange(1, HEADS + 1)[:, None]
        self.bias = nn.Parameter(-slopes * torch.arange(1 - WINDOW, WINDOW).abs())

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        batch, steps, width = x.shape
        padding = (0, 0, self.shift, -(steps + self.shift) % WINDOW)
        windows = F.pad(self.qkv(self.norm(x)), padding).view(-1, WINDOW, 3, HEADS, width // HEADS)
        query, key, value = windows.permute(2, 0, 3, 1, 4)  # each (windows, heads, WINDOW, width / heads)
        bias = (
            self.bias.unfold(1, WINDOW, 1).flip(1) + (F.pad(mask, padding).view(-1, 1, 1, WINDOW) - 1) * 1e4
        )
        weights = (query @ key.mT * (width // HEADS) ** -0.5 + bias).softmax(-1)
        y = (weights.to(value.dtype) @ value).transpose(1, 2).reshape(batch, -1, width)
        return x + self.out(y[:, self.shift : self.shift + steps])
