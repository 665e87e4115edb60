"""What the machine at hand can do. This imports torch."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import RLock

import torch
from torch import nn

_METAL = RLock()


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether bfloat16 is native there. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.cpu._is_avx512_bf16_supported()
    )


def one_at_a_time(device: torch.device) -> AbstractContextManager[object]:
    """Hold this to use the device. A Mac's GPU cannot be used by two threads at once."""
    return _METAL if device.type == "mps" else nullcontext()


def speed_up_linear_layers(model: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Ready a model for inference alone, under autocast to `dtype`. Its values stay as they are."""
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if type(layer) is nn.Linear and dtype != torch.float32:
                layer.to(dtype)  # autocast would do so at each call
            elif type(layer) is nn.Linear and device.type == "cpu" and torch.backends.mkldnn.is_available():
                setattr(parent, name, _OneDnnLinear(layer))


class _OneDnnLinear(nn.Module):
    """Twice as fast as torch's own on AMD processors."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.packed = [
            None if one is None else one.detach().to_mkldnn() for one in (layer.weight, layer.bias)
        ]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(x.to_mkldnn(), *self.packed).to_dense()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """For each of the threads that are started in the block, and for the caller."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
