"""A finished run's validation scores, split by split: all that a search over settings may look at."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dyadscope.metrics.ap import THRESHOLDS
from dyadscope.metrics.participants import Verdicts
from dyadscope.metrics.rates import defined_mean
from dyadscope.runs import Run
from dyadscope.text import read_json

_BY_OVERLAP = {"val/mAP": "mean"} | {f"val/mAP@{tiou}": str(tiou) for tiou in THRESHOLDS}
_BY_PERSON = ("auc", "accuracy", "sensitivity", "specificity", "precision", "f1", "brier")

# Each task's scores, its usual one first.
SCORES = {
    "tal": tuple(_BY_OVERLAP),
    "fxs": (*(f"val/{name}" for name in _BY_PERSON), "val/log_loss", "val/loss"),
}
LOWER_IS_BETTER = {"val/brier", "val/log_loss", "val/loss"}

Scores = dict[str, float]
SplitKey = tuple[str, int]  # the case group (none in a behaviour run), and the number in splits.csv


def by_split(run: Run) -> dict[SplitKey, Scores]:
    if run.manifest["task"] == "fxs":
        losses = {key: _kept_loss(run, name) for key, name in _gaze_fits(run)}
        return {key: _gaze_scores(one) | {"val/loss": losses[key]} for key, one in gaze_outcomes(run)}
    return {
        ("", number): {
            name: np.nan if split[key] is None else split[key] for name, key in _BY_OVERLAP.items()
        }
        for number, split in enumerate(run.metrics["val"]["splits"], 1)
    }


def overall(splits: dict[SplitKey, Scores]) -> Scores:
    """Each score's mean over the splits in which it is defined."""
    first, *_ = splits.values()
    names = list(first)
    table = np.array([[scores[name] for name in names] for scores in splits.values()])
    return dict(zip(names, defined_mean(table, axis=0).tolist(), strict=True))


def gaze_outcomes(run: Run) -> Iterator[tuple[SplitKey, dict[str, Any]]]:
    for key, name in _gaze_fits(run):
        yield key, read_json(run.fit_folder(name) / "outcome.json")


def _gaze_fits(run: Run) -> Iterator[tuple[SplitKey, str]]:
    for case in run.manifest["predictor"]["cases"]:
        for number, fit in enumerate(case["fits"]):
            yield (case["case"]["name"], number), fit["name"]


def _kept_loss(run: Run, fit: str) -> float:
    """`val/loss` in history.csv, at the epoch whose weights were kept. A tie goes to the later."""
    rows, keep = run.history(fit), run.manifest["identity"]["evaluation.keep"]
    sign = -1 if keep in LOWER_IS_BETTER else 1
    scored = [row for row in reversed(rows) if not np.isnan(row.get(keep, np.nan))]
    return max(scored, key=lambda row: sign * row[keep], default=rows[-1]).get("val/loss", np.nan)


def _gaze_scores(outcome: dict[str, Any]) -> Scores:
    """Of the calibrated probabilities, which `predict` gives."""
    verdicts = Verdicts.of_splits(
        [outcome["validation"]], outcome["labels"], subjects=outcome.get("subjects")
    )
    right = np.where(verdicts.is_case, verdicts.probability, 1 - verdicts.probability)
    scores = {f"val/{name}": verdicts.scores[name].value for name in _BY_PERSON}
    return scores | {"val/log_loss": float(np.average(-np.log(right.clip(1e-12)), weights=verdicts.weight))}
