"""The scores of finished behaviour runs. Implements `TaskScores`."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dyadscope.behaviour.evaluation.run_metrics import ap_metrics
from dyadscope.behaviour.layouts.activitynet import read_codings
from dyadscope.behaviour.loading import load_study
from dyadscope.behaviour.report.metric_tables import ap_table
from dyadscope.behaviour.splitting import recordings_of
from dyadscope.errors import require
from dyadscope.io.records import parse_record
from dyadscope.metrics.ap import match
from dyadscope.metrics.intervals import Estimate
from dyadscope.reports.blocks import ReportTable
from dyadscope.runs import Run
from experiments.scores import Goal, Role, Scores, SplitKey, StoredEstimates, read_roles

METRICS: tuple[str, ...] = ("val/mAP", "val/mAP@<t-IoU>")
TIE_BREAKERS: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Blind:
    mAP: StoredEstimates


@dataclass(frozen=True)
class StoredTest:
    people: int
    AP: dict[str, StoredEstimates]  # by behaviour, then by t-IoU and as a `mean`
    mAP: StoredEstimates
    steps: dict[str, StoredEstimates]  # by behaviour, then by metric
    blind: _Blind


def stored_test(run: Run) -> StoredTest:
    return parse_record(StoredTest, run.metrics.get("test"), run.folder / "metrics.json")


def goal(metric: str) -> Goal | None:
    return "maximize" if re.fullmatch(r"val/mAP(@[01]\.\d+)?", metric) else None


def validation_scores(run: Run) -> dict[SplitKey, Scores]:
    stored = run.metrics.get("val", {}).get("splits")
    splits = parse_record(list[dict[str, float | None]], stored, run.folder / "metrics.json")
    return {
        ("", number): {f"val/{_map_name(tiou)}": _or_nan(value) for tiou, value in split.items()}
        for number, split in enumerate(splits, 1)
    }


def roles(run: Run) -> frozenset[Role]:
    return read_roles(run, "person")


def pooled_test(chosen: Mapping[SplitKey, Run]) -> tuple[dict[str, Any], list[ReportTable]]:
    first = next(iter(chosen.values()))
    test = stored_test(first)
    scores: dict[str, Any] = {
        "AP": {label: _estimates(one) for label, one in test.AP.items()},
        "mAP": _estimates(test.mAP),
    }
    if len(set(chosen.values())) > 1:
        scores = _score_again(chosen, first, scores["mAP"])
    blind = _estimates(test.blind.mAP)
    caption = f"Average precision on {test.people} test people, with 95 % intervals over people."
    return scores | {"blind": blind}, [ap_table(caption, scores, {"features ignored": blind})]


def anonymous_test_scores(run: Run) -> StoredEstimates:
    test = stored_test(run)
    scores = {f"test/{_map_name(tiou)}": one for tiou, one in test.mAP.items()}
    scores["test/blind/mAP"] = test.blind.mAP["mean"]
    for number, (label, by_step) in enumerate(sorted(test.steps.items()), 1):
        scores |= {f"test/behaviour{number}/{name}": one for name, one in by_step.items()}
        if label in test.AP:
            scores[f"test/behaviour{number}/AP"] = test.AP[label]["mean"]
    return scores


def _score_again(chosen: Mapping[SplitKey, Run], first: Run, its_map: dict[str, Estimate]) -> dict[str, Any]:
    """Score several runs' detections on the study, once it is known to give the first run's mAP still."""
    study, everyone = load_study(Path(first.settings["data"]["study"])), roles(first)
    tious = [float(key) for key in its_map if key != "mean"]
    found = {run: read_codings(run.folder / "predictions.json") for run in set(chosen.values())}
    people = {key: [one.person for one in everyone if (one[:2], one.role) == (key, "test")] for key in chosen}
    own = {key: recordings_of(study, people[key], "test") for key in chosen}
    tested = sorted((item for items in own.values() for item in items), key=lambda item: item.name)

    def score(runs: Mapping[SplitKey, Run]) -> dict[str, Any]:
        codings = {item.name: found[runs[key]].get(item.name) for key in own for item in own[key]}
        detections = {name: coding.events for name, coding in codings.items() if coding is not None}
        matches = match({item.name: item.coding for item in tested}, detections, tious)
        return ap_metrics(matches, [item.person for item in tested], tious)

    again = score(dict.fromkeys(chosen, first))["mAP"]["mean"].value
    require(
        math.isclose(again, its_map["mean"].value, abs_tol=1e-4),
        f"{study.root} has changed since the trials ran.",
    )
    return score(chosen)


def _map_name(tiou: str) -> str:
    return "mAP" if tiou == "mean" else f"mAP@{tiou}"


def _estimates(stored: StoredEstimates) -> dict[str, Estimate]:
    return {key: Estimate(**{end: _or_nan(one[end]) for end in one}) for key, one in stored.items()}


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
