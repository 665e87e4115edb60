"""Inception-I3D (Carreira and Zisserman, 2017), arranged for inference alone.

It computes what the published network does, but with BatchNorm folded into the convolutions, each block's
first three convolutions made one, channels last, and max-pooling done one axis at a time.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dyadscope.errors import InputError
from dyadscope.io.tensors import read_tensors

SIDE = 224
GREY = 127.5
STRIDE = 8  # frames for each step of the last feature map

# Channels out of each block's b0, b1a, b1b, b2a, b2b and b3b.
_BLOCKS = {
    "Mixed_3b": (64, 96, 128, 16, 32, 32),
    "Mixed_3c": (128, 128, 192, 32, 96, 64),
    "Mixed_4b": (192, 96, 208, 16, 48, 64),
    "Mixed_4c": (160, 112, 224, 24, 64, 64),
    "Mixed_4d": (128, 128, 256, 24, 64, 64),
    "Mixed_4e": (112, 144, 288, 32, 64, 64),
    "Mixed_4f": (256, 160, 320, 32, 128, 128),
    "Mixed_5b": (256, 160, 320, 32, 128, 128),
    "Mixed_5c": (384, 192, 384, 48, 128, 128),
}
_NORM = ("weight", "bias", "running_mean", "running_var")
_NORM_EPS = 1e-3
_TIME, _HEIGHT, _WIDTH = 2, 3, 4

State = Mapping[str, Tensor]


def published_shapes(channels: int) -> dict[str, tuple[int, ...]]:
    """Every tensor of a published checkpoint. RGB has 3 channels and flow has 2."""
    units = {"Conv3d_1a_7x7": (64, channels, 7), "Conv3d_2b_1x1": (64, 64, 1), "Conv3d_2c_3x3": (192, 64, 3)}
    width = 192
    for name, (b0, b1a, b1b, b2a, b2b, b3b) in _BLOCKS.items():
        units |= {
            f"{name}.b0": (b0, width, 1),
            f"{name}.b1a": (b1a, width, 1),
            f"{name}.b1b": (b1b, b1a, 3),
            f"{name}.b2a": (b2a, width, 1),
            f"{name}.b2b": (b2b, b2a, 3),
            f"{name}.b3b": (b3b, width, 1),
        }
        width = b0 + b1b + b2b + b3b
    shapes: dict[str, tuple[int, ...]] = {}
    for name, (outputs, inputs, kernel) in units.items():
        shapes[f"{name}.conv3d.weight"] = (outputs, inputs, kernel, kernel, kernel)
        shapes |= {f"{name}.bn.{part}": (outputs,) for part in _NORM}
    return shapes | {"logits.conv3d.weight": (400, width, 1, 1, 1), "logits.conv3d.bias": (400,)}


class I3D(nn.Module):
    def __init__(self, state: State, dtype: torch.dtype = torch.float32) -> None:
        """The last two blocks stay in float32: they cost little, and would make a third of the error."""
        super().__init__()
        self.stem = _Stem(state, dtype)
        narrow = _Unit(state, ["Conv3d_2b_1x1"], self.stem.gain, dtype)
        wide = _Unit(state, ["Conv3d_2c_3x3"], narrow.gain, dtype)
        blocks, gain = [], wide.gain
        for name in _BLOCKS:
            blocks.append(_Block(state, name, gain, torch.float32 if name.startswith("Mixed_5") else dtype))
            gain = blocks[-1].gain
        self.second, self.third = nn.Sequential(narrow, wide), nn.Sequential(*blocks[:2])
        self.fourth, self.fifth = nn.Sequential(*blocks[2:7]), nn.Sequential(*blocks[7:])

    @classmethod
    def load(cls, path: Path, channels: int, dtype: torch.dtype = torch.float32) -> Self:
        """Strictly: every published tensor and no other. Only tensors are read, so a file cannot run code."""
        state = read_tensors(path, "Download it again.")
        found = {
            str(key): tuple(getattr(value, "shape", ()))
            for key, value in state.items()
            if "num_batches" not in str(key)
        }
        if wrong := found.items() ^ published_shapes(channels).items():
            raise InputError(
                f"{path} does not hold I3D for {channels} input channels: {min(wrong)[0]} is missing, "
                "unknown or of another shape. Download it again."
            )
        return cls(state, dtype)

    def forward(self, clips: Tensor, step: int = STRIDE) -> Tensor:
        """(batch, frames, 224, 224, channels) to (batch, frames / step, 1024) in float32.

        Levels 0 to 255 stand for the published network's -1 to 1.
        `step` is 4 or a multiple of 8, and `frames` a multiple of both 8 and `step`.
        """
        x = self.stem(clips)  # (batch, 64, frames / 2, 56, 56)
        x = _pool(self.second(x), (_HEIGHT, _WIDTH), 2, (1, 2))
        x = _pool(self.third(x), (_TIME, _HEIGHT, _WIDTH), 2, (1, 2))  # (batch, 480, frames / 4, 14, 14)
        x = _pool(self.fourth(x), (_HEIGHT, _WIDTH), 2, (1,)).float()
        # The last pooling pairs each even step with the next. Pairing it with the one before instead gives
        # the steps in between, for the price of the two smallest blocks.
        pairings = [(-1,), (1,)] if step < STRIDE else [(1,)]
        maps = [self.fifth(_pool(x, (_TIME,), 2, offsets)) for offsets in pairings]
        steps = torch.stack([each.mean((_HEIGHT, _WIDTH)).mT for each in maps], dim=2).flatten(1, 2)
        return steps.unflatten(1, (-1, max(1, step // STRIDE))).mean(2)


class _Unit(nn.Module):
    """Convolution, BatchNorm and ReLU, for one published unit or several that share an input.

    Rounding the bias would be the largest error in bfloat16. So each channel comes out multiplied by a `gain`
    near 1 that makes its bias exact, and the next unit, given that as `incoming`, divides it out again.
    """

    weight: Tensor
    bias: Tensor

    def __init__(self, state: State, names: list[str], incoming: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        weight, scale, shift, mean, variance = (
            torch.cat([state[f"{name}.{part}"] for name in names]).double()
            for part in ("conv3d.weight", *(f"bn.{part}" for part in _NORM))
        )
        scale = scale / (variance + _NORM_EPS).sqrt()
        bias = shift - mean * scale
        self.gain = (bias.to(dtype) / bias).nan_to_num(1.0)
        weight = (weight * (scale * self.gain).view(-1, 1, 1, 1, 1) / incoming.view(-1, 1, 1, 1)).to(dtype)
        self.register_buffer("weight", weight.contiguous(memory_format=torch.channels_last_3d))
        self.register_buffer("bias", bias.to(dtype))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv3d(x, self.weight, self.bias, padding=self.weight.shape[-1] // 2).relu_()


class _Stem(_Unit):
    """The first unit and its pooling, on a few frames at a time, so that its large output stays in cache.

    Each two neighbouring pixels count as one with twice the channels, which fills a CPU's vectors better.
    """

    def __init__(self, state: State, dtype: torch.dtype) -> None:
        # It takes levels less 127.5, which unlike [-1, 1] are exact in bfloat16.
        super().__init__(state, ["Conv3d_1a_7x7"], torch.tensor([GREY]), dtype)
        self.weight = _paired(F.pad(self.weight.movedim(1, -1), (0, 0, 0, 1)))

    def forward(self, x: Tensor) -> Tensor:
        parts, frames, dtype = [], x.shape[1], self.weight.dtype
        for first in range(0, frames, STRIDE):
            # TensorFlow's "same" padding is 2 before and 3 after; the width takes one more to be even.
            start, stop = first - 2, first + STRIDE + 3
            part = (x[:, max(0, start) : stop].to(torch.promote_types(x.dtype, dtype)) - GREY).to(dtype)
            part = F.pad(part, (0, 0, 2, 4, 2, 3, max(0, -start), max(0, stop - frames)))
            part = F.conv3d(_paired(part), self.weight, self.bias, stride=(2, 2, 1)).relu_()
            parts.append(_pool(part, (_HEIGHT, _WIDTH), 2, (1, 2)).movedim(1, -1))
        return torch.cat(parts, dim=1).movedim(-1, 1)


def _paired(x: Tensor) -> Tensor:
    """(batch, time, height, width, channels) to (batch, 2 × channels, time, height, width / 2)."""
    return x.reshape(*x.shape[:3], -1, 2 * x.shape[-1]).movedim(-1, 1)


class _Block(nn.Module):
    def __init__(self, state: State, name: str, incoming: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        b0, b1a, _, b2a, _, _ = _BLOCKS[name]
        self.widths = [b0, b1a, b2a]
        self.first = _Unit(state, [f"{name}.b0", f"{name}.b1a", f"{name}.b2a"], incoming, dtype)
        gains = self.first.gain.split(self.widths)
        self.b1b = _Unit(state, [f"{name}.b1b"], gains[1], dtype)
        self.b2b = _Unit(state, [f"{name}.b2b"], gains[2], dtype)
        self.b3b = _Unit(state, [f"{name}.b3b"], incoming, dtype)
        self.gain = torch.cat([gains[0], self.b1b.gain, self.b2b.gain, self.b3b.gain])

    def forward(self, x: Tensor) -> Tensor:
        b0, b1, b2 = self.first(x).split(self.widths, dim=1)
        pooled = _pool(x, (_TIME, _HEIGHT, _WIDTH), 1, (-1, 1))
        branches = b0, self.b1b(b1), self.b2b(b2), self.b3b(pooled)
        return torch.cat([each.movedim(1, -1) for each in branches], dim=-1).movedim(-1, 1)


def _pool(x: Tensor, axes: tuple[int, ...], stride: int, offsets: tuple[int, ...]) -> Tensor:
    """Along each axis, the largest of every `stride`-th value and its neighbours at `offsets`."""
    dtype = x.dtype
    # These values follow a ReLU, and floats that are not negative sort as their bits do, which is quicker.
    x = x.view(torch.int16 if dtype.itemsize == 2 else torch.int32)
    for axis in axes:
        x = x.movedim(axis, 0)
        largest = x[::stride].clone()
        for offset in offsets:
            skip = int(offset < 0)
            neighbours = x[offset + skip * stride :: stride]
            part = largest[skip:][: len(neighbours)]
            torch.maximum(part, neighbours[: len(part)], out=part)
        x = largest.movedim(0, axis)
    return x.view(dtype)
