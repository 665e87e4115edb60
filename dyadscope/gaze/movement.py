"""How the gaze moves in each step. No channel depends on where the screen's origin is."""

import numpy as np

from dyadscope.metrics.rates import defined_mean, ratio

_RECENT_STEPS = 50


def movement_channels(points: np.ndarray) -> np.ndarray:
    """(steps, 8) in the points' own units, from (steps, ticks, 2) with NaN where lost.

    For x and for y: the shift since the step before, its size, the spread within the step, and the
    distance from where the gaze has been on average over the last ten seconds.
    """
    position = defined_mean(points, 1)
    shift = np.diff(position, axis=0, prepend=np.nan)
    spread = np.sqrt(defined_mean((points - position[:, None]) ** 2, 1))
    recent = ratio(_recent_sum(np.nan_to_num(position)), _recent_sum(~np.isnan(position)))
    return np.hstack([shift, np.abs(shift), spread, np.abs(position - recent)]).astype(np.float32)


def shift_sizes(movement: np.ndarray) -> np.ndarray:
    return np.hypot(movement[:, 0], movement[:, 1])


def _recent_sum(values: np.ndarray) -> np.ndarray:
    total = values.cumsum(0)
    total[_RECENT_STEPS:] = total[_RECENT_STEPS:] - total[:-_RECENT_STEPS]
    return total
