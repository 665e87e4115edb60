"""Finding input that is unlike a model's training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from dyadscope.spans import index_ranges, lengths, runs
from dyadscope.threads import one_blas_thread

_CHANNELS = 256  # of a wider stream, evenly spaced
_ROWS = 30_000  # to fit to
_FOLDS = 4
_WINDOW_S = 2.0  # a stretch is judged by its median over this time
_SHRINKAGE = 0.01
_MAIN_SHARE = 16  # one component in this many is a main one
# Input is unlike training where it lies this many times further out than this centile of held-out people's.
_MARGIN, _CENTILE = 2.0, 99.5
_FEW_PEOPLE = 8  # with fewer, the margin grows, as they say little about the next person


@dataclass(frozen=True, eq=False)
class Novelty:
    """A Gaussian model of one stream, with limits that new people's ordinary recordings stay within."""

    mean: np.ndarray  # of the channels that `narrowed` keeps
    whitening: np.ndarray  # onto the principal components, the least first
    variances: np.ndarray  # of those components
    limits: np.ndarray  # of the `distances`
    longest_still_s: float  # beyond this, values that do not change are a fault
    has_zeros: bool  # whether steps of nothing but zeros are ordinary

    @classmethod
    def fit(cls, parts: Sequence[np.ndarray], people: Sequence[str], step_s: float) -> "Novelty":
        """`parts` are the `narrowed` steps of each training recording, and `people` say whose they are."""
        folds = folds_of(people, _FOLDS)
        stride = -(-sum(map(len, parts)) // _ROWS)

        def gaussian(chosen: Callable[[int], bool]) -> "Novelty":
            rows = np.vstack(
                [part[::stride] for part, fold in zip(parts, folds, strict=True) if chosen(fold)]
            )
            mean, spread = rows.mean(0, dtype=float), rows.std(0, dtype=float)
            scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6 * abs(mean))
            standard = (rows - mean) * scale
            variances, axes = np.linalg.eigh(standard.T @ standard / len(rows))
            variances = variances.clip(min=0) + _SHRINKAGE
            whitening = scale[:, None] * axes / np.sqrt(variances)
            mean, whitening, variances = (one.astype(np.float32) for one in (mean, whitening, variances))
            return cls(mean, whitening, variances, np.zeros(3), 0.0, True)

        held_out = {fold: gaussian(lambda other: other != fold or len(parts) == 1) for fold in set(folds)}  # noqa: B023
        distances = np.vstack(
            [held_out[fold].distances(part, step_s) for part, fold in zip(parts, folds, strict=True)]
        )
        margin = _MARGIN * max(1, _FEW_PEOPLE / len(set(people))) ** 0.5
        still = max(lengths(_still(part)).max(initial=0) for part in parts) * step_s
        return replace(
            gaussian(lambda _: True),
            limits=margin * np.percentile(distances, _CENTILE, axis=0) + 1e-3,
            longest_still_s=float(2 * max(still, _WINDOW_S)),
            has_zeros=any((~part.any(axis=1)).any() for part in parts),
        )

    def distances(self, values: np.ndarray, step_s: float) -> np.ndarray:
        """(steps, 3): running medians of three signs of unusual input.

        They are the squared Mahalanobis distances from the mean and from the step before, and the inverse of
        the main components' share of the variance, which is large where channels no longer move together.
        """
        with one_blas_thread():
            white = (values.astype(np.float32) - self.mean) @ self.whitening
        changes = np.diff(white, axis=0, prepend=white[:1])
        squares = [np.einsum("ij,ij->i", part, part) / len(self.mean) for part in (white, changes)]
        energy = np.square(white) * self.variances
        main = energy[:, -max(len(self.mean) // _MAIN_SHARE, 2) :].sum(1)
        squares.append((energy.sum(1) + 1) / (main + 1))
        return np.column_stack([median_filter(one, odd_steps(_WINDOW_S, step_s)) for one in squares])

    def far_out(self, values: np.ndarray, step_s: float, times: float = 1) -> np.ndarray:
        """Whether each `narrowed` step lies beyond `times` the limits, or among steps that mostly do."""
        beyond = np.any(self.distances(values, step_s) > times * self.limits, axis=1)
        return beyond | (uniform_filter1d(beyond.astype(float), odd_steps(5 * _WINDOW_S, step_s)) > 0.5)

    def empty(self, values: np.ndarray, step_s: float) -> np.ndarray:
        """Whether each step is all zeros or frozen, for features that do not say where they are missing."""
        empty, still = ~np.any(values, axis=1) & (not self.has_zeros), _still(values)
        frozen = (lengths(still) * step_s > self.longest_still_s) | (lengths(still) == len(values))
        empty[index_ranges(*still[frozen].T)[1]] = True
        return empty


def narrowed(values: np.ndarray) -> np.ndarray:
    """The channels that are judged."""
    return np.ascontiguousarray(values[:, :: -(-values.shape[1] // _CHANNELS)])


def folds_of(people: Sequence[str], count: int) -> np.ndarray:
    """Each recording's fold: by its person, or by itself if all are one person's."""
    names, owners = np.unique(people, return_inverse=True)
    return (owners if len(names) > 1 else np.arange(len(people))) % count


def odd_steps(seconds: float, step_s: float) -> int:
    """The steps of a window of about this length that has a middle step."""
    return 2 * round(seconds / step_s / 2) + 1


def _still(values: np.ndarray) -> np.ndarray:
    """The bounds of each run of equal steps."""
    return runs((values[1:] == values[:-1]).all(axis=1)) + np.array([0, 1])
