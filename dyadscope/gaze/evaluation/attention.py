"""Where a network's attention falls: along the window, and on which kind of step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dyadscope.gaze.preprocessing.encoding import Input
from dyadscope.gaze.preprocessing.movement import shift_sizes
from dyadscope.gaze.preprocessing.sequence import GazeSequence
from dyadscope.gaze.preprocessing.windows import Windows

_SPEEDS = ("slowest third", "middle third", "fastest third")


def summarise_attention(
    windows: Windows, attention: np.ndarray, sequences: Mapping[str, GazeSequence], inputs: Sequence[Input]
) -> dict[str, Any]:
    """Summarise attention by position in the window, and by kind of step.

    `position`: the mean weight of each step of a window. `kinds`: [share of attention, share of time].
    `attention` is (windows, width). Every child counts equally.
    """
    position = np.zeros(windows.width)
    kinds: dict[str, np.ndarray] = {}
    parts = windows.shares / len(windows.visits)
    for (person, own), part in zip(windows.by_person(), parts, strict=True):
        names, kind = _kinds_of_step(sequences[person], inputs)
        length, weights = windows.lengths[own][0], attention[own].astype(np.float32)
        seen = kind[windows.starts[own, None] + np.arange(length)].ravel()
        position += part * weights.mean(0)
        attended = np.bincount(seen, weights[:, :length].ravel(), len(names)) / len(weights)
        shares = np.stack([attended, np.bincount(seen, minlength=len(names)) / len(seen)], 1)
        for name, share in zip(names, part * shares, strict=True):
            kinds[name] = kinds.get(name, 0) + share
    return {"position": position, "kinds": kinds}


def _kinds_of_step(sequence: GazeSequence, inputs: Sequence[Input]) -> tuple[list[str], np.ndarray]:
    """Regions where the model reads them. Otherwise the participant's own slow and fast steps."""
    if sequence.regions is not None and list(inputs) != ["movement"]:
        names = [*sequence.region_names, "(no face)", "(lost)"]
        return names, sequence.regions % len(names)
    assert sequence.movement is not None
    speed = shift_sizes(sequence.movement)
    known = ~np.isnan(speed) & (sequence.lost <= 0.5)
    kind = np.full(len(speed), len(_SPEEDS))
    kind[known] = speed[known].argsort(kind="stable").argsort() * len(_SPEEDS) // max(known.sum(), 1)
    return [*_SPEEDS, "(lost)"], kind
