"""Dividing time between behaviours of which exactly one holds at each moment."""

import numpy as np

from dyadscope.spans import runs

NONE = -1


def partition(evidence: np.ndarray, open_: np.ndarray, switch_cost: float, shortest: float) -> np.ndarray:
    """(ticks,): the row of `evidence` that holds at each tick, or NONE where `open_` is false.

    A change of behaviour must gain `switch_cost` in summed evidence, and last `shortest` ticks.
    """
    chosen = np.full(len(open_), NONE)
    for first, stop in runs(open_).tolist():
        own = evidence[:, first:stop]
        starts = _changes(own.argmax(axis=0))  # the best path has no reason to change anywhere else
        path = _best_path(np.add.reduceat(own, starts, axis=1).T, switch_cost)
        path, starts = path[changes := _changes(path)], starts[changes]
        ticks = np.diff(starts, append=stop - first)
        kept = ticks >= min(shortest, ticks.max())
        chosen[first:stop] = path[kept][(kept.cumsum() - 1).clip(min=0)].repeat(ticks)
    return chosen


def _changes(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(values, prepend=NONE))


def _best_path(gains: np.ndarray, switch_cost: float) -> np.ndarray:
    """Viterbi's path through (stretches, behaviours)."""
    totals = gains.copy()
    for row in range(1, len(totals)):
        totals[row] += np.maximum(totals[row - 1], totals[row - 1].max() - switch_cost)
    path = totals.argmax(axis=1)
    for row in range(len(totals) - 2, -1, -1):
        if totals[row, path[row + 1]] >= totals[row, path[row]] - switch_cost:
            path[row] = path[row + 1]
    return path
