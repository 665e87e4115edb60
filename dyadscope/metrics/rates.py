"""The metrics of a two-by-two table."""

import numpy as np
from numpy.typing import ArrayLike


def ratio(part: ArrayLike, whole: ArrayLike) -> np.ndarray:
    """part / whole, undefined where whole is 0."""
    return np.divide(part, np.where(np.equal(whole, 0), np.nan, whole))


def count_outcomes(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(..., 4): true positives, false positives, true negatives and false negatives along the last axis."""
    outcomes = [truth & predicted, ~truth & predicted, ~truth & ~predicted, truth & ~predicted]
    return np.stack([outcome.sum(axis=-1) for outcome in outcomes], axis=-1)


def outcomes_of(both: np.ndarray, true: np.ndarray, said: np.ndarray, total: np.ndarray) -> np.ndarray:
    """The same table, from how many of `total` cases were true, said to be, and both."""
    return np.stack([both, said - both, (total - true - said + both).clip(0), true - both], axis=-1)


def rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Compute sensitivity, specificity and the other metrics of a confusion matrix.

    Each metric, for counts of shape (..., 4) as `count_outcomes` orders them.
    `f1` is the positive class's and `macro_f1` the mean over both classes. `majority` is the
    accuracy of always giving the commoner answer. `kappa` is Cohen's.
    """
    tp, fp, tn, fn = np.moveaxis(np.asarray(counts, dtype=float), -1, 0)
    total = tp + fp + tn + fn
    f1 = ratio(2 * tp, 2 * tp + fp + fn)
    return {
        "sensitivity": ratio(tp, tp + fn),
        "specificity": ratio(tn, tn + fp),
        "precision": ratio(tp, tp + fp),
        "f1": f1,
        "macro_f1": (f1 + ratio(2 * tn, 2 * tn + fp + fn)) / 2,
        "accuracy": ratio(tp + tn, total),
        "kappa": ratio(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        "prevalence": ratio(tp + fn, total),
        "majority": ratio(np.maximum(tp + fn, tn + fp), total),
    }


def defined_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the metrics that are defined."""
    return ratio(np.nansum(values, axis), (~np.isnan(values)).sum(axis))
