"""The localizer networks by name, and the one way to run them on recordings."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from dyadscope.errors import require, suggest
from lightning_modules.networks.heads import Network
from lightning_modules.networks.pyramid import PyramidTransformer
from lightning_modules.networks.transformer import PaperTransformer

NETWORKS: dict[str, type[Network]] = {"pyramid": PyramidTransformer, "paper": PaperTransformer}


def network_class(kind: str) -> type[Network]:
    require(kind in NETWORKS, f"There is no network {kind!r}. {suggest(kind, NETWORKS)}")
    return NETWORKS[kind]


def build_network(kind: str, **sizes: Any) -> Network:
    return network_class(kind)(**sizes)


@torch.no_grad()
def step_values(network: Network, features: Tensor, mask: Tensor) -> list[np.ndarray]:
    """`StepOutputs.values` for each recording. In float32 always, so that batching changes nothing."""
    with torch.autocast(features.device.type, enabled=False):
        marks, stages = network(features, mask)
    marks = marks.sigmoid()
    proposal = [part for last in stages[-1:] for part in (last[..., :1].sigmoid(), last[..., 1:])]
    out = torch.cat([marks[..., :1], *proposal, marks[..., 1:]], dim=-1)
    return [values[:steps].numpy() for values, steps in zip(out.cpu(), mask.sum(1).tolist(), strict=True)]
