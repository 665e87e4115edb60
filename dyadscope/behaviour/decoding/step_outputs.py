"""A localizer's outputs for each step of a recording, before any decoding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dyadscope.timegrid import TimeGrid


@dataclass(frozen=True, eq=False)
class StepOutputs:
    behaviours: tuple[str, ...]
    grid: TimeGrid
    duration: float
    presence: np.ndarray  # (steps, behaviours): the probability of the behaviour
    # Only from a network with a regression head. (steps, behaviours): the score of the bout that the step
    # proposes, and (steps, behaviours, 2): the steps to that bout's start and end.
    scores: np.ndarray | None = None
    distances: np.ndarray | None = None
    boundaries: np.ndarray | None = None  # (steps, behaviours, 2): the probabilities of a start and an end
    cant_tell: np.ndarray | None = None  # (steps, behaviours): from 0.5 up, the model declines to code

    def between(self, start: float, end: float) -> tuple["StepOutputs", float]:
        """The steps from about `start` to `end` as a recording of their own, and the time of its start."""
        first = min(max(int(start / self.grid.step_s), 0), len(self.presence) - 1)
        origin, rows = first * self.grid.step_s, slice(first, max(self.grid.steps_in(end), first + 1))
        arrays = {name: one[rows] for name, one in vars(self).items() if isinstance(one, np.ndarray)}
        return replace(self, duration=min(end, self.duration) - origin, **arrays), origin  # type: ignore[arg-type]


def combine(parts: Sequence[StepOutputs]) -> StepOutputs:
    """Join several models' outputs: side by side for different behaviours, averaged for the same."""
    members: dict[str, list[tuple[StepOutputs, int]]] = {}
    for part in parts:
        for column, label in enumerate(part.behaviours):
            members.setdefault(label, []).append((part, column))

    def joined(name: str) -> np.ndarray:
        means = [
            np.mean([getattr(part, name)[:, at] for part, at in own], axis=0) for own in members.values()
        ]
        return np.stack(means, axis=1)

    names = [
        name
        for name in ("presence", "scores", "distances", "boundaries", "cant_tell")
        if getattr(parts[0], name) is not None
    ]
    return replace(parts[0], behaviours=tuple(members), **{name: joined(name) for name in names})  # type: ignore[arg-type]
