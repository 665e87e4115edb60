"""Scores by participant, over splits in which a person may be tested more than once."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dyadscope.metrics.intervals import Estimate, Resamples
from dyadscope.metrics.rates import count_outcomes, rates, ratio

FIGURES = ("accuracy", "auc", "sensitivity", "specificity", "precision", "f1", "brier")


def visit_shares(names: Collection[str], subjects: Mapping[str, str] | None) -> np.ndarray:
    """Each recording's weight, such that every child's add up to 1."""
    children = [subjects[name] if subjects else name for name in names]
    visits = Counter(children)
    return np.array([1 / visits[child] for child in children])


@dataclass(frozen=True, eq=False)
class Verdicts:
    """One row for each test of a recording. The case group is positive."""

    split: np.ndarray
    person: np.ndarray
    is_case: np.ndarray
    probability: np.ndarray
    family: np.ndarray  # what intervals resample: relatives are not independent
    weight: np.ndarray  # a child's visits share a weight of 1 in each split
    families: int  # in the comparison, tested or not

    @classmethod
    def of_splits(
        cls,
        splits: Sequence[Mapping[str, float]],
        labels: Mapping[str, bool],
        families: Mapping[str, str] | None = None,
        subjects: Mapping[str, str] | None = None,
    ) -> Self:
        people = [person for tested in splits for person in tested]
        units = families or subjects or {name: name for name in labels}
        return cls(
            np.repeat(np.arange(len(splits)), [len(tested) for tested in splits]),
            np.array(people, dtype=str),
            np.array([labels[person] for person in people], dtype=bool),
            np.array([value for tested in splits for value in tested.values()], dtype=float),
            np.array([units[person] for person in people], dtype=str),
            np.concatenate([visit_shares(tested, subjects) for tested in splits]),
            len({units[name] for name in labels}),
        )

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        """Each figure with its interval over people, and `majority`: the accuracy of a constant answer."""
        resamples, said = Resamples(self.family), self.probability > 0.5
        figures = rates(
            resamples.total(count_outcomes(self.is_case[:, None], said[:, None]) * self.weight[:, None])
        )
        errors = np.stack([(self.probability - self.is_case) ** 2, np.ones(len(said))], 1)
        figures["brier"] = ratio(*resamples.total(errors * self.weight[:, None]).T)
        figures["auc"] = self._auc(resamples.weights * self.weight)
        scores = {name: resamples.estimate(figures[name]) for name in (*FIGURES, "majority")}

        cases, controls, named = (len(set(self.family[own])) for own in (self.is_case, ~self.is_case, said))
        people = {"accuracy": resamples.people, "auc": min(cases, controls), "precision": named}
        people |= {"sensitivity": cases, "specificity": controls, "f1": cases}
        return scores | {name: _bounded(scores[name], count) for name, count in people.items()}

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates at each threshold, with all splits pooled."""
        thresholds = np.append(np.inf, np.unique(self.probability)[::-1])
        sides = (np.sort(self.probability[self.is_case == label]) for label in (False, True))
        false, true = (ratio(len(side) - np.searchsorted(side, thresholds), len(side)) for side in sides)
        return false, true

    def calibration(self, bins: int = 5) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each band of probability: the mean probability, the share of cases, and the number of tests."""
        band = np.minimum((self.probability * bins).astype(int), bins - 1)
        count, said, cases = (
            np.bincount(band, values, bins) for values in (None, self.probability, self.is_case)
        )
        return ratio(said, count), ratio(cases, count), count

    def _auc(self, weights: np.ndarray) -> np.ndarray:
        """A case is ranked only against the controls that the same model scored. Ties count half."""
        won, pairs = np.zeros((2, len(weights)))
        for split in np.unique(self.split):
            cases, controls = ((self.split == split) & (self.is_case == label) for label in (True, False))
            wins = (np.sign(self.probability[cases, None] - self.probability[controls]) + 1) / 2
            won += (weights[:, cases] @ wins * weights[:, controls]).sum(1)
            pairs += weights[:, cases].sum(1) * weights[:, controls].sum(1)
        return ratio(won, pairs)


def _bounded(figure: Estimate, people: int) -> Estimate:
    """Every resample of a perfect score is perfect, so it gets Clopper and Pearson's bound, as 0 does."""
    if figure.low != figure.high or figure.value not in (0, 1):
        return figure
    bound = 0.025 ** (1 / people)
    return Estimate(1.0, bound, 1.0) if figure.value else Estimate(0.0, 0.0, 1 - bound)
