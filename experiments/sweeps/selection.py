"""Choosing among trials by validation people, and a test figure that the choice has not flattered.

Where people recur across splits, the trial with the best mean was chosen partly by its own test people. So
each split makes the choice again, from its own validation people alone, and those tests are pooled.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dyadscope.errors import require
from dyadscope.reports.blocks import Table
from experiments.scores import SplitKey
from experiments.sweeps.trials import Trial
from experiments.task import task_of_run


@dataclass(frozen=True)
class Selection:
    explanation: str
    chosen: dict[SplitKey, Trial]
    test: dict[str, Any]
    tables: list[Table]


def order(trial: Trial, metric: str, split: SplitKey | None = None) -> tuple[float, ...]:
    """A sort key that puts the best trial first, and an undefined score last."""
    task, scores = task_of_run(trial.run).scores, trial.splits[split] if split else trial.scores
    signed = (
        scores[name] * (1 if task.goal(name) == "minimize" else -1) for name in (metric, *task.TIE_BREAKERS)
    )
    return tuple(math.inf if math.isnan(value) else round(value, 12) for value in signed)


def ranked(trials: Sequence[Trial], metric: str) -> list[Trial]:
    return sorted((one for one in trials if one.finished), key=lambda one: order(one, metric))


def select(trials: Sequence[Trial], metric: str) -> Selection:
    """Raises InputError, with the reason, where the trials give no figure that is free of the choice."""
    winner = ranked(trials, metric)[0]
    task = task_of_run(winner.run).scores
    roles = {trial: task.roles(trial.run) for trial in trials if trial.finished}
    tested = {person for *_, person, role in roles[winner] if role == "test"}
    if not any(role != "test" and person in tested for one in roles.values() for *_, person, role in one):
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
        chosen = {key: min(free, key=lambda one: order(one, metric, key)) for key in free[0].splits}
        explanation = (
            "People recur across splits, so the best trial's own test figures are flattered: report these. "
            "Each split tests the trial that validated best in that split alone."
        )
        if len(free) < len(roles):
            explanation += (
                f" Only the {len(free)} trials drawn at random take part, since scores steered the rest."
            )
    return Selection(explanation, chosen, *task.pooled_test({key: one.run for key, one in chosen.items()}))
