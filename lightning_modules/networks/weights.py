"""Loading a run's checkpoint into a plain network."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from dyadscope.errors import InputError
from dyadscope.tensors import read_tensors

Network = TypeVar("Network", bound=nn.Module)

_REMEDY = "Copy the run folder again."
_MAKERS = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
_LEAST_VALUES = 32  # that a tensor counts as, so that countless tiny layers are refused too


def load_network(build: Callable[[], Network], path: Path) -> Network:
    """For sizes read from a run's folder: `build` is stopped once it asks for more than the file holds."""
    state = read_tensors(path, _REMEDY)
    try:
        with _Allowance(path.stat().st_size):
            network = build()
    except (RuntimeError, AssertionError):
        raise _misfit(path) from None
    _load(network, state, path)
    return network


def load_weights(network: nn.Module, path: Path) -> None:
    _load(network, read_tensors(path, _REMEDY), path)


def _load(network: nn.Module, checkpoint: dict[str, Any], path: Path) -> None:
    try:
        state = {key.removeprefix("network."): value for key, value in checkpoint["state_dict"].items()}
        network.load_state_dict(state)
    except (KeyError, AttributeError, TypeError, RuntimeError):
        raise _misfit(path) from None
    if not has_finite_weights(network):
        raise InputError(f"{path} holds weights that are not finite. {_REMEDY}")


def has_finite_weights(network: nn.Module) -> bool:
    return all(tensor.isfinite().all() for tensor in network.state_dict().values())


def _misfit(path: Path) -> InputError:
    return InputError(f"{path} does not fit the network that the run describes. {_REMEDY}")


class _Allowance(TorchFunctionMode):
    def __init__(self, values: int) -> None:
        self.left = values

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _MAKERS and args:
            shape = args if isinstance(args[0], int) else args[0]
            self.left -= max(math.prod(map(int, shape)), _LEAST_VALUES)
            if self.left < 0:
                raise RuntimeError
        return func(*args, **kwargs or {})
