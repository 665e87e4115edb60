"""How long an extraction will take, roughly, from the costs that were measured on one processor."""

from collections.abc import Iterable, Sequence

import torch

from dyadscope.features.settings import ExtractSettings
from dyadscope.hardware import has_bf16
from dyadscope.media.probe import Video

# CPU seconds for a second of recording: the work around a stream's network, and the network in bfloat16.
_COSTS = {
    "faces": (0.06, 0.05),  # for between one face and two
    "scene_motion": (0.005, 0.0),
    "scene_embedding": (0.0, 0.02),
    "sound_spectrum": (0.005, 0.0),
    "sound_embedding": (0.003, 0.007),
    "face": (0.05, 0.0),
    "rgb": (0.0, 0.25),
    "flow": (0.1, 0.1),
    "audio": (0.003, 0.01),
    "image": (0.0, 0.14),
}
_DECODING = 0.06 / (1280 * 720 * 25)  # for a pixel
_FLOAT32, _TVL1 = 1.7, 500  # times as slow
_START_S = 5.0


def cpu_seconds(
    video: Video, streams: Iterable[str], settings: ExtractSettings, device: torch.device
) -> float:
    bf16 = settings.precision != "fp32" and has_bf16(device)
    weight = 0.0 if device.type != "cpu" else 1.0 if bf16 else _FLOAT32
    cost = _DECODING * video.width * video.height * video.fps
    for name in streams:
        around, network = _COSTS.get(name, (0.0, 0.0))
        cost += around * (_TVL1 if (name, settings.flow) == ("flow", "tvl1") else 1) + weight * network
    return cost * video.duration


def estimate(recorded_s: float, costs: Sequence[float], workers: int, threads: int) -> str:
    """A sentence. `costs` are each file's CPU seconds, and each of the workers has `threads`."""
    seconds = _START_S + max(sum(costs) / workers, *costs) / threads**0.5
    return f"That is {_spoken(recorded_s)} of recordings, and will take about {_spoken(seconds)}."


def _spoken(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
