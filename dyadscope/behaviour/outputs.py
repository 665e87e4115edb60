"""What a localizer says of each step of a recording, before any decoding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dyadscope.timegrid import TimeGrid


@dataclass(frozen=True, eq=False)
class StepOutputs:
    behaviours: tuple[str, ...]
    grid: TimeGrid
    duration: float
    # (steps, behaviours, 1, 4 or 6): the probability of the behaviour; a score for the bout that the step
    # proposes, and the steps to that bout's start and end; the probabilities of a start and an end here.
    values: np.ndarray

    @property
    def presence(self) -> np.ndarray:
        return self.values[..., 0]

    @property
    def proposes(self) -> bool:
        return self.values.shape[-1] > 1


def combine(parts: Sequence[StepOutputs]) -> StepOutputs:
    """Several models as one: those for different behaviours side by side, those for the same averaged."""
    columns: dict[str, list[np.ndarray]] = {}
    for part in parts:
        for column, label in enumerate(part.behaviours):
            columns.setdefault(label, []).append(part.values[:, column])
    values = np.stack([np.mean(members, axis=0) for members in columns.values()], axis=1)
    return replace(parts[0], behaviours=tuple(columns), values=values)
