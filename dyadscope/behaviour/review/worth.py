"""What a look is worth at each step, and the spans that a recording is cut into."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.timegrid import TimeGrid

SPAN_S = 3.0  # the shortest span, unless the recording is shorter
_CELLS = 8  # places at which a span may end, in each SPAN_S
_RAREST = 0.02
# Whether a person can tell, before any answer: the chance, and the seconds of answers that it counts for.
_WHERE_CODED, _WHERE_DECLINED = (1.0, 30.0), (0.5, 6.0)


def prevalences(recordings: Iterable[StepOutputs]) -> dict[str, float]:
    """The share of the time that the model gives to each behaviour."""
    totals: dict[str, np.ndarray] = {}
    for outputs in recordings:
        for label, share in zip(outputs.behaviours, outputs.presence.mean(axis=0, dtype=float), strict=True):
            totals[label] = totals.get(label, 0) + outputs.duration * np.array([share, 1])
    return {label: min(max(on / seconds, _RAREST), 1 - _RAREST) for label, (on, seconds) in totals.items()}


def step_worth(
    outputs: StepOutputs,
    thresholds: Mapping[str, float],
    prevalence: Mapping[str, float],
    declined: np.ndarray,
    seen: np.ndarray,
    known: np.ndarray,
) -> np.ndarray:
    """(steps,): the error that a look is expected to remove, weighed as it is in each behaviour's kappa.

    Where the model `declined`, the error is that of always giving the commoner answer. A look removes
    nothing where the person can't tell either, which is learnt from the steps `seen` and those then `known`.
    """
    presence, labels = outputs.presence, outputs.behaviours
    usual, limits = (np.array([values[label] for label in labels]) for values in (prevalence, thresholds))

    def tells(where: np.ndarray, chance: float, seconds: float) -> np.ndarray:
        prior = seconds / outputs.grid.step_s
        return ((where & known[seen]).sum(axis=0) + chance * prior) / (where.sum(axis=0) + prior)

    errors = np.where(
        declined,
        np.minimum(usual, 1 - usual) * tells(declined[seen], *_WHERE_DECLINED),
        np.where(presence >= limits, 1 - presence, presence) * tells(~declined[seen], *_WHERE_CODED),
    )
    return errors @ (1 / (usual * (1 - usual)))


def worth_until(worth: np.ndarray, grid: TimeGrid, times: np.ndarray) -> np.ndarray:
    """The steps' worth, summed over the seconds before each time."""
    totals = np.r_[0, np.cumsum(worth)] * grid.step_s
    return np.interp(grid.to_steps(times) + 0.5, np.arange(len(totals)), totals)


def cut(worth: np.ndarray, grid: TimeGrid, duration: float) -> np.ndarray:
    """The edges of spans of one to two SPAN_S that fill a recording, and part doubtful time from the rest.

    It is the least-squares fit of a step function to `worth`, by dynamic programming.
    """
    cells = int(duration / SPAN_S * _CELLS)
    if cells < 2 * _CELLS:
        return np.array([0, duration])
    times = np.r_[np.arange(cells) * SPAN_S / _CELLS, duration]
    totals, sizes = worth_until(worth, grid, times), np.arange(_CELLS, 2 * _CELLS)
    starts = np.arange(cells + 1)[:, None] - sizes
    gains = np.where(starts >= 0, (totals[:, None] - totals[starts.clip(0)]) ** 2 / sizes, -np.inf)
    best = np.r_[0, np.full(cells, -np.inf)]
    for first, stop in pairwise([*range(_CELLS, cells + 1, _CELLS), cells + 1]):
        best[first:stop] = (best[starts[first:stop]] + gains[first:stop]).max(axis=1)
    chosen, edges = (best[starts] + gains).argmax(axis=1), [cells]
    while edges[-1]:
        edges.append(starts[edges[-1], chosen[edges[-1]]])
    return times[edges[::-1]]
