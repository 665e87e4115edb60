"""Ranking trials on validation people, and a test score without selection bias.

Where people recur across splits, the trial with the best mean was chosen partly by its own test people. So
each split makes the choice again, from its own validation people alone, and those tests are pooled.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NotRequired, TypedDict

from dyadscope.errors import InputError, require
from dyadscope.reports.blocks import ReportTable
from experiments.scores import Role, SplitKey
from experiments.sweeps.trials import FORMAT, Trial
from experiments.task import task_of_run


class SplitChoice(TypedDict):
    case: str | None
    split: int
    trial: str


class SelectionRecord(TypedDict):
    """`selection.json`. Where every test score would be biased, `test` is None."""

    format: int
    simulated: bool
    best: str
    explanation: str
    chosen: NotRequired[list[SplitChoice]]
    test: dict[str, Any] | None


def _order(trial: Trial, metric: str, split: SplitKey | None = None) -> tuple[float, ...]:
    """A sort key that puts the best trial first, and an undefined score last."""
    task, scores = task_of_run(trial.run).scores, trial.splits[split] if split else trial.scores
    signed = (
        scores[name] * (1 if task.goal(name) == "minimize" else -1) for name in (metric, *task.TIE_BREAKERS)
    )
    return tuple(math.inf if math.isnan(value) else round(value, 12) for value in signed)


def ranked(trials: Sequence[Trial], metric: str) -> list[Trial]:
    """Sort the finished trials, best first."""
    finished = [one for one in trials if one.finished]
    for one in finished:
        has = f"{one.folder} has the scores {', '.join(one.scores)}"
        require(metric in one.scores, f"{has}, and not {metric}. Choose one of them as the metric.")
        require(
            one.scores.keys() == finished[0].scores.keys(),
            f"{has}, unlike {finished[0].folder.name}. Score all trials in the same way, to rank them.",
        )
    return sorted(finished, key=lambda one: _order(one, metric))


def select(
    trials: Sequence[Trial], metric: str, simulated: bool
) -> tuple[SelectionRecord, list[ReportTable]]:
    """Choose a trial for each split, and pool their test scores."""
    best = ranked(trials, metric)[0]
    task = task_of_run(best.run).scores
    roles = {trial: task.roles(trial.run) for trial in trials if trial.finished}
    record = partial(SelectionRecord, format=FORMAT, simulated=simulated, best=best.folder.name)
    try:
        chosen, explanation = _choose(roles, best, metric)
        test, tables = task.pooled_test({key: one.run for key, one in chosen.items()})
    except InputError as error:
        return record(explanation=str(error), test=None), []
    choices = [
        SplitChoice(case=case or None, split=n, trial=one.folder.name) for (case, n), one in chosen.items()
    ]
    return record(explanation=explanation, chosen=choices, test=test), tables


def _choose(
    roles: Mapping[Trial, frozenset[Role]], best: Trial, metric: str
) -> tuple[dict[SplitKey, Trial], str]:
    """Each split's trial, and why. Raises InputError where every choice would be biased."""
    tested = {one.person for one in roles[best] if one.role == "test"}
    if not any(one.role != "test" and one.person in tested for own in roles.values() for one in own):
        why = f"The test figures are {best.folder.name}'s. Its test people had no part in choosing it."
        return dict.fromkeys(best.splits, best), why
    random = [trial for trial in roles if not trial.steered]  # in the trials' order, which no score set
    require(
        random,
        "People recur across splits, and the search followed scores that they helped to make. "
        "Use `method: random`, or test the best config on new people.",
    )
    require(
        len({roles[trial] for trial in random}) == 1,
        "People who are tested in one trial train or validate in another, whose splits differ. "
        "Keep the study, the seed and the protocol the same in all trials.",
    )
    why = (
        "People recur across splits, so the best trial's own test scores are too high: report these. "
        "Each split tests the trial that validated best in that split alone."
    )
    if len(random) < len(roles):
        why += f" Only the {len(random)} trials drawn at random take part, since scores steered the rest."
    return {key: min(random, key=lambda one: _order(one, metric, key)) for key in random[0].splits}, why
