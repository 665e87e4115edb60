"""The default localizer: a pyramid of convolutions and windowed self-attention, linear in length."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lightning_modules.networks.detector import Detector

ATTENTION_HEADS = 4
WINDOW = 32


class PyramidTransformer(Detector):
    """Each level halves the steps. The way back up adds what coarse levels saw to each single step."""

    learns_backwards = True
    # Its operations are too small to share out: more threads double the CPU time for little gain, and
    # stall one another on a busy machine.
    cpu_threads = 1

    def __init__(
        self,
        channels: int,
        behaviours: int,
        width: int,
        levels: int,
        jitter: float,
        refine: bool,
        cant_tell: bool = False,
    ) -> None:
        super().__init__(channels, jitter)
        self.project = nn.Sequential(nn.Linear(channels, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.backwards = nn.Parameter(torch.zeros(width))  # marks a clip that runs back in time
        self.core = Level(width, 0, levels)
        self.add_heads(width, behaviours, refine, cant_tell)

    @property
    def description(self) -> str:
        attends = any(isinstance(layer, WindowAttention) for layer in self.modules())
        return "a pyramid of convolutions" + " and windowed self-attention" * attends

    def hidden_layers(self) -> list[nn.Module]:
        return [self.core, *filter(None, [self.refine])]

    def encode(self, x: Tensor, mask: Tensor, backwards: Tensor | None) -> Tensor:
        x = self.project(x)
        if backwards is not None:
            x = x + (backwards[:, None, None] * self.backwards).to(x.dtype)
        return self.core(x, mask[..., None].to(x.dtype))


class Level(nn.Module):
    def __init__(self, width: int, depth: int, levels: int) -> None:
        super().__init__()
        # Boundaries are placed at the finest level, so it gets a second convolution.
        self.before = nn.ModuleList(Convolution(width) for _ in range(1 if depth else 2))
        self.attention = WindowAttention(width, shift=WINDOW // 2 * (depth % 2)) if depth >= 2 else None
        self.below = Level(width, depth + 1, levels) if depth < levels else None
        if self.below is not None:
            self.pool, self.unpool = nn.Linear(2 * width, width), nn.Linear(width, 2 * width)
            self.after = Convolution(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x: (batch, steps, width). mask: (batch, steps, 1), with 0 for padding."""
        for convolution in self.before:
            x = convolution(x, mask)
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
        slopes = 0.5 ** torch.arange(1, ATTENTION_HEADS + 1)[:, None]
        self.bias = nn.Parameter(-slopes * torch.arange(1 - WINDOW, WINDOW).abs())

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        batch, steps, width = x.shape
        padding = (0, 0, self.shift, -(steps + self.shift) % WINDOW)
        windows = F.pad(self.qkv(self.norm(x)), padding).view(
            -1, WINDOW, 3, ATTENTION_HEADS, width // ATTENTION_HEADS
        )
        query, key, value = windows.permute(2, 0, 3, 1, 4)  # each (windows, heads, WINDOW, width / heads)
        bias = (
            self.bias.unfold(1, WINDOW, 1).flip(1) + (F.pad(mask, padding).view(-1, 1, 1, WINDOW) - 1) * 1e4
        )
        weights = (query @ key.mT * (width // ATTENTION_HEADS) ** -0.5 + bias).softmax(-1)
        y = (weights.to(value.dtype) @ value).transpose(1, 2).reshape(batch, -1, width)
        return x + self.out(y[:, self.shift : self.shift + steps])
