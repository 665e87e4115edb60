"""The default localizer's input scaling and heads, around our pyramid or a user's backbone."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from lightning_modules.networks.backbone import build_backbone
from lightning_modules.networks.heads import Heads, Network
from lightning_modules.networks.refinement import Refinement


class Detector(Network):
    """Standardizes the features, encodes them, and proposes a bout at each step.

    A subclass builds its encoder, then calls `add_heads`.
    """

    loss, declines = "iou", True
    behaviour_parameters = ("mark.", "score.", "reach.", "cant_tell.", "refine.behaviour")
    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int, jitter: float) -> None:
        super().__init__()
        self.jitter = jitter
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(channels))

    def add_heads(self, width: int, behaviours: int, refine: bool, cant_tell: bool) -> None:
        self.norm = nn.LayerNorm(width) if width > 2 else nn.Identity()  # which would leave no signal
        self.mark = nn.Linear(width, 3 * behaviours)  # presence, a start here, an end here
        self.score = nn.Linear(width, behaviours)
        self.reach = nn.Linear(width, 2 * behaviours)
        self.refine = Refinement(width, behaviours) if refine else None
        with torch.no_grad():
            self.mark.bias.view(-1, 3).copy_(torch.tensor([-2.0, -3.0, -3.0]))
            self.score.bias.fill_(-2.5)
            self.reach.bias.fill_(1.5)
        self.cant_tell = nn.Linear(width, behaviours) if cant_tell else None
        if self.cant_tell is not None:
            nn.init.constant_(self.cant_tell.bias, -4.0)

    def encode(self, x: Tensor, mask: Tensor, backwards: Tensor | None) -> Tensor:
        """(batch, steps, channels) to (batch, steps, width)."""
        raise NotImplementedError

    def standardize(self, statistics: Callable[[], tuple[Tensor, Tensor]]) -> None:
        """Fit the input scaling. A channel that never varies in training is switched off."""
        mean, deviation = statistics()
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(deviation > 1e-6 * mean.abs(), 1 / deviation, 0))

    def forward(self, features: Tensor, mask: Tensor, backwards: Tensor | None = None) -> Heads:
        x = self.encode(self._inputs(features, mask), mask, backwards)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 cannot place a boundary
            hidden = self.norm(x.float())
            marks = self.mark(hidden).unflatten(2, (-1, 3))
            distances = self.reach(hidden).clamp(max=10).exp().unflatten(2, (-1, 2))
            stages = [torch.cat([self.score(hidden)[..., None], distances], dim=-1)]
            if self.refine is not None:
                stages.append(self.refine(hidden, stages[0], marks, mask))
            cant_tell = None if self.cant_tell is None else self.cant_tell(hidden)
        return Heads(marks[..., 0], marks[..., 1:], stages, cant_tell)

    def _inputs(self, features: Tensor, mask: Tensor) -> Tensor:
        """Standardize. In training each clip's channels also vary, as they do between children."""
        x = features - self.mean
        if not (self.training and self.jitter and mask.any()):
            return x.mul_(self.scale)
        batch, steps, channels = x.shape
        gain, shift = self.jitter * torch.randn(2, batch, 1, channels, device=x.device)
        # The difference between two real steps moves the channels together, in a way that they do move.
        one, other = x.flatten(0, 1)[mask.flatten().float().multinomial(2 * batch, True)].view(
            2, batch, 1, -1
        )
        shift += 1.5 * self.jitter * torch.randn(batch, 1, 1, device=x.device) * (one - other) * self.scale
        noise = torch.randn(steps, channels, device=x.device)  # one draw serves all clips, for speed
        return x.mul_(self.scale * (1 + gain)).add_(shift).add_(noise, alpha=1.5 * self.jitter)


class BackboneDetector(Detector):
    """A user's backbone under the default heads."""

    def __init__(
        self,
        channels: int,
        behaviours: int,
        backbone: Any,
        jitter: float,
        refine: bool,
        cant_tell: bool = False,
    ) -> None:
        super().__init__(channels, jitter)
        self.backbone, width = build_backbone(backbone, channels)
        self.add_heads(width, behaviours, refine, cant_tell)

    @property
    def description(self) -> str:
        return f"a {type(self.backbone).__name__} backbone, with heads that propose and score bouts"

    def hidden_layers(self) -> list[nn.Module]:
        return [self.backbone, *filter(None, [self.refine])]

    def encode(self, x: Tensor, mask: Tensor, backwards: Tensor | None) -> Tensor:
        # A process with no clip of its own has an empty mask, over which attention would give NaN.
        mask = mask | ~mask.any(dim=1, keepdim=True)
        return self.backbone(x * mask[..., None], mask).masked_fill(~mask[..., None], 0)
