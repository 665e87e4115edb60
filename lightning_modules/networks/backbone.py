"""A user's own backbone, in either task."""

from typing import Any

import torch
from torch import Tensor, nn

from dyadscope.errors import require
from lightning_modules.networks.classes import factory

_TRIAL_STEPS = 64


def build_backbone(given: Any, channels: int) -> tuple[nn.Module, int]:
    """Build a backbone, and find the width of its output by running it once.

    A backbone is any `nn.Module` built with `channels`, whose `forward(x, mask)` maps (batch, steps,
    channels) to (batch, steps, any width). `mask` is (batch, steps), and false for padding.
    """
    build = factory(given, nn.Module, "model.backbone")
    # LightningCLI's factories take the first argument by position only.
    backbone = (
        build(channels) if getattr(build, "__name__", "") == "partial_instance" else build(channels=channels)
    )
    with torch.no_grad():
        out = backbone.eval()(
            torch.zeros(2, _TRIAL_STEPS, channels), torch.ones(2, _TRIAL_STEPS, dtype=torch.bool)
        )
    shape = tuple(out.shape) if isinstance(out, Tensor) else type(out).__name__
    require(
        isinstance(out, Tensor) and out.ndim == 3 and shape[:2] == (2, _TRIAL_STEPS),
        f"model.backbone: for an input of {(2, _TRIAL_STEPS, channels)}, {type(backbone).__name__} gave "
        f"{shape}. Its forward(x, mask) must give a tensor of (batch, steps, any width).",
    )
    return backbone.train(), out.shape[2]
