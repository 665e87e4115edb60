"""Choosing among trials by validation people, and a test figure that the choice has not flattered.

Where people recur across splits, the trial with the best mean was chosen partly by its own test people. So
each split makes the choice again, from its own validation people alone, and those tests are pooled.
"""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dyadscope.behaviour.activitynet import read_codings
from dyadscope.behaviour.evaluation import detection_figures
from dyadscope.behaviour.loading import load_study
from dyadscope.behaviour.splitting import recordings_of
from dyadscope.errors import InputError, require
from dyadscope.gaze.comparison import NETWORK
from dyadscope.limits import TABLE_BYTES
from dyadscope.metrics.intervals import Estimate
from dyadscope.metrics.participants import Verdicts
from dyadscope.reports.behaviour_tables import ap_table
from dyadscope.reports.blocks import Cell, Table
from dyadscope.tables.writing import unguarded
from dyadscope.text import read_text
from experiments.sweeps.trials import Trial
from experiments.validation import LOWER_IS_BETTER, Scores, SplitKey, gaze_outcomes

_GAZE_FIGURES = ("accuracy", "auc", "sensitivity", "specificity")

Roles = frozenset[tuple[SplitKey, str, str]]  # split, person and role


@dataclass(frozen=True)
class Selection:
    explanation: str
    chosen: dict[SplitKey, Trial]
    test: dict[str, Any]
    tables: list[Table]


def order(scores: Scores, metric: str) -> tuple[float, ...]:
    """Lower is better, and undefined is last. A few validation people often tie, so log loss decides."""
    signed = (
        scores.get(name, 0) * (1 if name in LOWER_IS_BETTER else -1) for name in (metric, "val/log_loss")
    )
    return tuple(math.inf if math.isnan(value) else round(value, 12) for value in signed)


def ranked(trials: Sequence[Trial], metric: str) -> list[Trial]:
    return sorted((one for one in trials if one.finished), key=lambda one: order(one.scores, metric))


def select(trials: Sequence[Trial], metric: str) -> Selection:
    """Raises InputError, with the reason, where the trials give no figure that is free of the choice."""
    roles = {trial: _roles(trial) for trial in trials if trial.finished}
    winner = ranked(trials, metric)[0]
    tested = {person for _, person, role in roles[winner] if role == "test"}
    if not any(role != "test" and person in tested for one in roles.values() for _, person, role in one):
        chosen = dict.fromkeys(winner.splits, winner)
        explanation = (
            f"The test figures are {winner.folder.name}'s. Its test people had no part in choosing it."
        )
    else:
        free = [
            trial for trial in roles if not trial.steered
        ]  # in the order of the trials, which no score set
        require(
            free,
            "People recur across splits, and the search followed scores that they helped to make. "
            "Use `method: random`, or test the best config on new people.",
        )
        require(
            len({roles[trial] for trial in free}) == 1,
            "People who are tested in one trial train or validate in another, whose splits differ. "
            "Keep the study, the seed and the protocol the same in all trials.",
        )
        chosen = {key: min(free, key=lambda one: order(one.splits[key], metric)) for key in free[0].splits}
        explanation = (
            "People recur across splits, so the best trial's own test figures are flattered: report these. "
            "Each split tests the trial that validated best in that split alone."
        )
        if len(free) < len(roles):
            explanation += (
                f" Only the {len(free)} trials drawn at random take part, since scores steered the rest."
            )
    if winner.run.manifest["task"] == "fxs":
        return Selection(explanation, chosen, *_gaze_figures(chosen))
    return Selection(explanation, chosen, *_behaviour_figures(chosen, roles))


def _roles(trial: Trial) -> Roles:
    file = io.StringIO(read_text(trial.folder / "splits.csv", TABLE_BYTES), newline="")
    rows = [{key: unguarded(cell) for key, cell in row.items()} for row in csv.DictReader(file)]
    return frozenset(
        ((row.get("case", ""), int(row["split"])), row.get("participant") or row["person"], row["role"])
        for row in rows
    )


def _gaze_figures(chosen: Mapping[SplitKey, Trial]) -> tuple[dict[str, Any], list[Table]]:
    outcomes = {trial: dict(gaze_outcomes(trial.run)) for trial in set(chosen.values())}
    figures, tables = {}, []
    for case in dict.fromkeys(case for case, _ in chosen):
        own = [outcomes[trial][key] for key, trial in chosen.items() if key[0] == case]
        labels = {person: label for one in own for person, label in one["labels"].items()}
        families = own[0]["families"]
        named = [{NETWORK: one["models"][NETWORK]} for one in own]
        for row, one in zip(named, own, strict=True):
            row |= {f"{name} alone": tested for name, tested in one["confounds"].items()}
        figures[case] = {
            name: Verdicts.of_splits(
                [row[name] for row in named], labels, families, own[0].get("subjects")
            ).scores
            for name in named[0]
            if all(name in row for row in named)
        }
        rows: list[list[Cell]] = [
            [name, *(one[key] for key in _GAZE_FIGURES)] for name, one in figures[case].items()
        ]
        rows.append(["one answer for all", figures[case][NETWORK]["majority"].value, 0.5, None, None])
        caption = f"{case}: the test people of {len(own)} split(s), with 95 % intervals over people."
        tables.append(Table(caption, ["model", *_GAZE_FIGURES], rows, digits=2))
    return figures, tables


def _behaviour_figures(
    chosen: Mapping[SplitKey, Trial], roles: Mapping[Trial, Roles]
) -> tuple[dict[str, Any], list[Table]]:
    def stored(by_overlap: Mapping[str, Mapping[str, float | None]]) -> dict[str, Estimate]:
        return {
            key: Estimate(*(math.nan if value is None else value for value in one.values()))
            for key, one in by_overlap.items()
        }

    first = next(iter(chosen.values()))
    test = first.run.metrics["test"]
    figures: dict[str, Any] = {
        "AP": {label: stored(one) for label, one in test["AP"].items()},
        "mAP": stored(test["mAP"]),
    }
    if len(set(chosen.values())) > 1:
        study = load_study(Path(first.run.settings["data"]["study"]))
        found = {trial: read_codings(trial.folder / "predictions.json") for trial in set(chosen.values())}
        sides = {
            key: recordings_of(
                study, [name for split, name, role in roles[first] if (split, role) == (key, "test")], "test"
            )
            for key in chosen
        }

        def pooled(trials: Mapping[SplitKey, Trial]) -> dict[str, Any]:
            detections = {
                item.name: found[trials[key]][item.name].events
                for key, side in sides.items()
                for item in side
                if item.name in found[trials[key]]
            }
            return detection_figures([item for side in sides.values() for item in side], detections)

        again = pooled(dict.fromkeys(chosen, first))["mAP"]["mean"].value
        if not math.isclose(again, figures["mAP"]["mean"].value, abs_tol=1e-4):
            raise InputError(f"{study.root} has changed since the trials ran.")
        figures = pooled(chosen)
    blind = stored(test["blind"]["mAP"])
    caption = f"Average precision on {test['people']} test people, with 95 % intervals over people."
    return figures | {"blind": blind}, [ap_table(caption, figures, {"features ignored": blind})]
