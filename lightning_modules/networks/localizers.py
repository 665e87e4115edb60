"""The localizer networks by name, and the one way to run them on recordings."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.errors import require, suggest
from dyadscope.timegrid import TimeGrid
from lightning_modules.networks.detector import BackboneDetector
from lightning_modules.networks.heads import Network
from lightning_modules.networks.pyramid import PyramidTransformer
from lightning_modules.networks.transformer import PaperTransformer

NETWORKS: dict[str, type[Network]] = {"pyramid": PyramidTransformer, "paper": PaperTransformer}


def network_class(kind: str, backbone: Any = None) -> type[Network]:
    require(kind in NETWORKS, f"There is no network {kind!r}. {suggest(kind, NETWORKS)}")
    return BackboneDetector if backbone else NETWORKS[kind]


def build_network(kind: str, **sizes: Any) -> Network:
    return network_class(kind, sizes.get("backbone"))(**sizes)


@torch.no_grad()
def step_outputs(
    network: Network,
    features: Tensor,
    mask: Tensor,
    behaviours: Sequence[str],
    clocks: Sequence[tuple[TimeGrid, float]],
) -> list[StepOutputs]:
    """Run a batch of recordings, in float32 so that batching changes nothing.

    `clocks` holds each recording's time grid and duration.
    """
    with torch.autocast(features.device.type, enabled=False):
        heads = network(features, mask)
    named = {"presence": heads.presence.sigmoid()}
    if heads.stages:
        named |= {"scores": heads.stages[-1][..., 0].sigmoid(), "distances": heads.stages[-1][..., 1:]}
    if heads.boundaries is not None:
        named["boundaries"] = heads.boundaries.sigmoid()
    if heads.cant_tell is not None:
        named["cant_tell"] = heads.cant_tell.sigmoid()
    arrays = {name: values.cpu().numpy() for name, values in named.items()}
    return [
        StepOutputs(
            tuple(behaviours), *clock, **{name: values[row, :steps] for name, values in arrays.items()}
        )
        for row, (clock, steps) in enumerate(zip(clocks, mask.sum(1).tolist(), strict=True))
    ]


def copy_weights(
    source: Network, source_labels: Sequence[str], target: Network, labels: Sequence[str]
) -> None:
    """Start `target` from `source`. What `source` lacks, or has for other inputs, stays untrained."""
    state = target.state_dict()
    for name, values in source.state_dict().items():
        if name not in state:
            continue
        if not name.startswith(target.behaviour_parameters):
            if state[name].shape == values.shape:
                state[name].copy_(values)
            continue
        old, new = values.unflatten(0, (len(source_labels), -1)), state[name].unflatten(0, (len(labels), -1))
        for label in set(labels) & set(source_labels):
            new[labels.index(label)] = old[source_labels.index(label)]
