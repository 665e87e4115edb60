"""The paper's descriptive measures of a sequence of regions. A negative region is a step with no look."""

import numpy as np


def transition_counts(regions: np.ndarray, count: int) -> np.ndarray:
    """(from, to) over neighbouring steps. The diagonal is a look that goes on. Nothing crosses a gap."""
    known = (regions[:-1] >= 0) & (regions[1:] >= 0)
    pairs = regions[:-1][known] * count + regions[1:][known]
    return np.bincount(pairs, minlength=count * count).reshape(count, count)


def approximate_entropy(regions: np.ndarray, longest: int) -> np.ndarray:
    """Pincus's (1991) ApEn in nats, for windows of 1 to `longest` steps, matching symbols exactly.

    Windows that hold a gap are left out. It is undefined where there is no whole window.
    """
    patterns, whole = regions.astype(np.int64), regions >= 0
    phi = np.full(longest + 1, np.nan)
    for index in range(longest + 1):
        if not whole.any():
            break
        _, ranks, counts = np.unique(patterns[whole], return_inverse=True, return_counts=True)
        phi[index] = np.log(counts[ranks] / whole.sum()).mean()
        patterns[whole] = ranks
        following = regions[index + 1 :]
        patterns, whole = patterns[:-1] * (regions.max() + 1) + following, whole[:-1] & (following >= 0)
    return phi[:-1] - phi[1:]
