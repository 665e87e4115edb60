"""How the gaze moves in each step, for recordings that have points and no regions."""

import numpy as np

from dyadscope.metrics.rates import defined_mean

CHANNELS = ("shift x", "shift y", "spread x", "spread y")


def movement_channels(points: np.ndarray) -> np.ndarray:
    """(steps, CHANNELS) in the points' own units, from (steps, ticks, 2) with NaN where lost."""
    position = defined_mean(points, 1)
    shift = np.diff(position, axis=0, prepend=np.nan)
    spread = np.sqrt(defined_mean((points - position[:, None]) ** 2, 1))
    return np.hstack([shift, spread]).astype(np.float32)
