"""AdamW with orthogonalised steps for hidden matrices (Muon: Jordan and others, 2024)."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9


class MuonAdamW(torch.optim.AdamW):
    """One optimizer, as Lightning's automatic optimization needs. The last group holds the `hidden` matrices.

    Unlike `torch.optim.Muon` it takes convolutions, and treats matrices of one shape together.
    """

    def __init__(
        self, hidden: Sequence[Tensor], others: Sequence[Tensor], lr: float, weight_decay: float
    ) -> None:
        groups: list[dict[str, Any]] = [
            {"params": [p for p in others if p.ndim > 1]},
            {"params": [p for p in others if p.ndim <= 1], "weight_decay": 0},
            {"params": list(hidden)},
        ]
        super().__init__(groups, lr, betas=(0.9, 0.98), weight_decay=weight_decay, fused=True)
        # So that a float16 gradient scaler unscales first, and not inside AdamW's own kernel.
        self._step_supports_amp_scaling = False

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        self._step_hidden(self.param_groups[-1])
        super().step()
        return loss

    @torch.no_grad()
    def _step_hidden(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for matrix in (one for one in group["params"] if one.grad is not None):
            by_shape[matrix.shape].append(matrix)
        for matrices in by_shape.values():
            gradients = torch.stack([matrix.grad for matrix in matrices]).flatten(2)
            state = self.state[matrices[0]]
            if not state:
                state.update(momentum=torch.zeros_like(gradients), step=torch.zeros(()))
            state["momentum"].lerp_(gradients, 1 - MOMENTUM)
            updates = _orthogonalised(gradients.lerp_(state["momentum"], MOMENTUM))
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(
                    update.view(matrix.shape), alpha=group["lr"]
                )
                matrix.grad = None  # AdamW skips it


def _orthogonalised(matrices: Tensor) -> Tensor:
    """(n, outputs, inputs) with each singular value near 1, by Muon's Newton-Schulz iteration."""
    outputs, inputs = matrices.shape[1:]
    x = matrices.mT if outputs > inputs else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT.contiguous() * (outputs / inputs) ** 0.5 if outputs > inputs else x
