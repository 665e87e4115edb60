"""How the gaze moves in each step. No channel depends on where the screen's origin is."""

import numpy as np

from dyadscope.metrics.rates import defined_mean, ratio

_RECENT_STEPS = 15


def movement_channels(points: np.ndarray) -> np.ndarray:
    """Compute each step's eye-movement channels.

    (steps, 11), from (steps, ticks, 2) with NaN where lost. Lengths are in the points' own units.
    For x and for y: the shift since the step before, its size, the spread within the step, and the
    distance from the mean of the last three seconds. Then the least and the greatest jump between
    ticks, which show tremor and saccades, and how often tracking stopped or started, as in a blink.
    """
    position = defined_mean(points, 1)
    shift = np.diff(position, axis=0, prepend=np.nan)
    spread = np.sqrt(defined_mean((points - position[:, None]) ** 2, 1))
    recent = ratio(_recent_sum(np.nan_to_num(position)), _recent_sum(~np.isnan(position)))

    ticks = points.reshape(-1, 2)
    jumps = np.hypot(*np.diff(ticks, axis=0, prepend=np.nan).T).reshape(len(points), -1)
    lost = np.isnan(ticks[:, 0])
    blinks = np.diff(lost, prepend=lost[0]).reshape(len(points), -1).mean(1)
    within = np.fmin.reduce(jumps, 1), np.fmax.reduce(jumps, 1), blinks
    return np.column_stack([shift, np.abs(shift), spread, np.abs(position - recent), *within]).astype(
        np.float32
    )


def shift_sizes(movement: np.ndarray) -> np.ndarray:
    return np.hypot(movement[:, 0], movement[:, 1])


def typical_shift(movement: np.ndarray) -> float:
    shifts = shift_sizes(movement)
    return float(np.nanmean(shifts)) if not np.isnan(shifts).all() else 0.0


def _recent_sum(values: np.ndarray) -> np.ndarray:
    total = values.cumsum(0)
    total[_RECENT_STEPS:] = total[_RECENT_STEPS:] - total[:-_RECENT_STEPS]
    return total
