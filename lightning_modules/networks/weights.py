"""Loading a run's checkpoint into a plain network."""

import json
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from dyadscope.errors import InputError, require
from dyadscope.io.tensors import read_tensors

Network = TypeVar("Network", bound=nn.Module)

PREFIX = "network."  # of the network's weights in a LightningModule's checkpoint
EXTRA_STATE = "_extra_state"  # torch's key for the module's spec in a state dict
_REMEDY = "Copy the run folder again."


def load_weights(network: Network, path: Path) -> Network:
    """Load the weights of a checkpoint, which cannot run code."""
    checkpoint = read_tensors(path, _REMEDY)
    try:
        state = checkpoint["state_dict"].items()
        network.load_state_dict(
            {key.removeprefix(PREFIX): one for key, one in state if key.startswith(PREFIX)}
        )
    except (KeyError, AttributeError, TypeError, RuntimeError):
        raise InputError(f"{path} does not fit the network that the run describes. {_REMEDY}") from None
    require(has_finite_weights(network), f"{path} holds weights that are not finite. {_REMEDY}")
    return network


def load_spec(path: Path) -> dict[str, Any]:
    """What a checkpoint keeps of its training data, if anything."""
    try:
        state = read_tensors(path, _REMEDY)["state_dict"]
        return dict(decode_spec(state[EXTRA_STATE])) if EXTRA_STATE in state else {}
    except (KeyError, AttributeError, TypeError, ValueError):
        raise InputError(f"{path} is damaged. {_REMEDY}") from None


def has_finite_weights(network: nn.Module) -> bool:
    return all(tensor.isfinite().all() for tensor in network.state_dict().values())


def encode_spec(spec: dict[str, Any] | None) -> Tensor:
    """A module's spec as JSON in floats, which is what tools that handle state dicts expect."""
    return torch.frombuffer(bytearray(json.dumps(spec).encode()), dtype=torch.uint8).float()


def decode_spec(state: Tensor) -> Any:
    return json.loads(state.round().byte().cpu().numpy().tobytes())
