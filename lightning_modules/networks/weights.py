"""Loading a run's checkpoint into a plain network."""

import pickle
from pathlib import Path

import torch
from torch import nn

from dyadscope.errors import InputError


def load_weights(network: nn.Module, path: Path) -> None:
    """Only tensors are read, so someone else's checkpoint cannot run code."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)["state_dict"]
        network.load_state_dict({key.removeprefix("network."): value for key, value in state.items()})
    except (OSError, EOFError, KeyError, RuntimeError, pickle.UnpicklingError):
        raise InputError(
            f"{path} is missing, damaged or not this run's checkpoint. Copy the run folder again."
        ) from None
