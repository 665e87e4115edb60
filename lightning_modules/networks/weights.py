"""Loading a run's checkpoint into a plain network."""

from pathlib import Path
from typing import TypeVar

from torch import nn

from dyadscope.errors import InputError, require
from dyadscope.tensors import read_tensors

Network = TypeVar("Network", bound=nn.Module)

PREFIX = "network."  # of the network's weights in a LightningModule's checkpoint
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


def has_finite_weights(network: nn.Module) -> bool:
    return all(tensor.isfinite().all() for tensor in network.state_dict().values())
