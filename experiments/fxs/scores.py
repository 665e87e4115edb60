"""The scores of finished gaze runs. Implements `TaskScores`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dyadscope.gaze.evaluation.comparison import NETWORK
from dyadscope.metrics.participants import METRIC_NAMES, Verdicts
from dyadscope.reports.blocks import Cell, ReportTable
from dyadscope.runs import Run
from experiments.fxs.records import Outcome, Probabilities, read_outcome
from experiments.scores import Goal, Role, Scores, SplitKey, StoredEstimates, read_roles

METRICS: tuple[str, ...] = tuple(
    f"val/{one}" for one in dict.fromkeys(("auc", *METRIC_NAMES, "log_loss", "loss"))
)
TIE_BREAKERS: tuple[str, ...] = ("val/log_loss",)  # a few validation people often give equal scores
_SHOWN = ("accuracy", "auc", "sensitivity", "specificity")


def split_outcomes(run: Run) -> dict[SplitKey, Outcome]:
    return {key: read_outcome(run, fit) for key, fit in _fits(run).items()}


def split_scores(outcome: Outcome, probabilities: Probabilities) -> Scores:
    verdicts = Verdicts.of_splits([probabilities], outcome["labels"], subjects=outcome.get("subjects"))
    right = np.where(verdicts.is_case, verdicts.probability, 1 - verdicts.probability)
    log_loss = float(np.average(-np.log(right.clip(1e-12)), weights=verdicts.weight))
    return {name: one.value for name, one in verdicts.scores.items()} | {"log_loss": log_loss}


def confounds_alone(outcome: Outcome) -> dict[str, Probabilities]:
    return {f"{name} alone": tested for name, tested in outcome["confounds"].items()}


def goal(metric: str) -> Goal | None:
    if metric not in METRICS:
        return None
    return "minimize" if metric.endswith(("brier", "loss")) else "maximize"


def validation_scores(run: Run) -> dict[SplitKey, Scores]:
    """Score the calibrated probabilities, which are those that `predict` gives."""
    fits, splits = _fits(run), {}
    for key, outcome in split_outcomes(run).items():
        scores = split_scores(outcome, outcome["validation"]) | {"loss": _kept_loss(run, fits[key])}
        splits[key] = {name: scores[name.removeprefix("val/")] for name in METRICS}
    return splits


def roles(run: Run) -> frozenset[Role]:
    return read_roles(run, "participant")


def pooled_test(chosen: Mapping[SplitKey, Run]) -> tuple[dict[str, Any], list[ReportTable]]:
    outcomes = {run: split_outcomes(run) for run in set(chosen.values())}
    scores, tables = {}, []
    for case in dict.fromkeys(case for case, _ in chosen):
        splits = [outcomes[run][key] for key, run in chosen.items() if key[0] == case]
        labels = {person: label for one in splits for person, label in one["labels"].items()}
        tested = [{NETWORK: one["models"][NETWORK]} | confounds_alone(one) for one in splits]
        scores[case] = {
            name: Verdicts.of_splits(
                [one[name] for one in tested], labels, splits[0]["families"], splits[0].get("subjects")
            ).scores
            for name in tested[0]
            if all(name in one for one in tested)
        }
        rows: list[list[Cell]] = [[name, *(one[key] for key in _SHOWN)] for name, one in scores[case].items()]
        rows.append(["one answer for all", scores[case][NETWORK]["majority"].value, 0.5, None, None])
        caption = f"{case}: the test people of {len(splits)} split(s), with 95 % intervals over people."
        tables.append(ReportTable(caption, ["model", *_SHOWN], rows, digits=2))
    return scores, tables


def anonymous_test_scores(run: Run) -> StoredEstimates:
    return {
        f"test/case{number}/{model}/{name}": scores[name]
        for number, case in enumerate(run.metrics["cases"].values(), 1)
        for model, scores in case["models"].items()
        for name in (*METRIC_NAMES, "majority")
    }


def _fits(run: Run) -> dict[SplitKey, str]:
    cases = run.manifest["predictor"]["cases"]
    return {(one["case"]["name"], n): fit["name"] for one in cases for n, fit in enumerate(one["fits"])}


def _kept_loss(run: Run, fit: str) -> float:
    """`val/loss` in history.csv, at the epoch whose weights were kept. A tie goes to the later epoch."""
    rows, keep = run.history(fit), run.manifest["identity"]["evaluation.keep"]
    sign = -1 if goal(keep) == "minimize" else 1
    scored = [row for row in reversed(rows) if not np.isnan(row.get(keep, np.nan))]
    return max(scored, key=lambda row: sign * row[keep], default=rows[-1]).get("val/loss", np.nan)
