"""Scores by participant, over splits in which a person may be tested more than once."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import stdtrit

from dyadscope.metrics.intervals import MIN_PEOPLE, Estimate, Pair, Resamples
from dyadscope.metrics.rates import count_outcomes, rates, ratio

METRIC_NAMES = ("accuracy", "auc", "sensitivity", "specificity", "precision", "f1", "brier")


def visit_shares(names: Collection[str], subjects: Mapping[str, str] | None) -> np.ndarray:
    """Each recording's weight, such that every child's add up to 1."""
    children = [subjects[name] if subjects else name for name in names]
    visits = Counter(children)
    return np.array([1 / visits[child] for child in children])


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A classifier's test predictions, with a row for each test of a recording. Cases are positive."""

    split: np.ndarray
    person: np.ndarray
    is_case: np.ndarray
    probability: np.ndarray
    family: np.ndarray  # what intervals resample: relatives are not independent
    weight: np.ndarray  # a child's visits share a weight of 1 in each split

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
        )

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        """Each metric with its 95 % interval, and `majority`: the accuracy of a constant answer.

        Resampling sees people only as they are tested. Over several splits they also train each other's
        models: if a helps to get b right, b helps to get a right. Each pair's term then counts up to twice,
        which at most doubles the variance. A single split's interval is that of its one model.
        """
        metrics, people = self._resampled
        overlap = 2 if len(np.unique(self.split)) > 1 else 1
        # The Brier score hangs on rare, confident errors, which a sample may not hold.
        most = {"brier": self.weight.sum()}
        return {
            name: _estimate(metrics[name], count, overlap, most.get(name, np.inf))
            for name, count in people.items()
        }

    def paired_with(self, other: "Verdicts") -> dict[str, Pair]:
        """Each metric beside that of another model on the same people, and the other's minus this one's."""
        assert set(self.family) == set(other.family), "so that both have the same resamples"
        (ours, people), (theirs, their_people) = self._resampled, other._resampled
        chance = {"accuracy": self.scores["majority"].value, "auc": 0.5, "brier": 0.25}
        chance |= {"sensitivity": 0.5, "specificity": 0.5}  # of a coin
        pairs = {}
        for name in (name for name in METRIC_NAMES if name in chance):
            a, b, count = self.scores[name], other.scores[name], min(people[name], their_people[name])
            pairs[name] = Pair(a, b, _difference(a, b, ours[name], theirs[name], count), chance[name])
        return pairs

    @cached_property
    def _resampled(self) -> tuple[dict[str, np.ndarray], dict[str, int]]:
        """Each metric's value in every resample, and the number of people on whom it rests."""
        resamples, said = Resamples(self.family), self.probability > 0.5
        metrics = rates(
            resamples.total(count_outcomes(self.is_case[:, None], said[:, None]) * self.weight[:, None])
        )
        errors = np.stack([(self.probability - self.is_case) ** 2, np.ones(len(said))], 1)
        metrics["brier"] = ratio(*resamples.total(errors * self.weight[:, None]).T)
        metrics["auc"] = self._auc(resamples.weights * self.weight)

        cases, controls, named = (len(set(self.family[own])) for own in (self.is_case, ~self.is_case, said))
        people = dict.fromkeys((*METRIC_NAMES, "majority"), resamples.people)
        people |= {"sensitivity": cases, "specificity": controls, "auc": min(cases, controls)}
        people |= {"precision": named, "f1": cases}
        return metrics, people

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates: the mean of the splits' curves, so its area is their AUC."""
        curves, pairs = [], []
        for split in np.unique(self.split):
            own = self.split == split
            _, rank = np.unique(-self.probability[own], return_inverse=True)
            false, true = (
                np.append(0, np.bincount(rank, self.weight[own] * (self.is_case[own] == label)).cumsum())
                for label in (False, True)
            )
            if false[-1] and true[-1]:
                curves.append((false / false[-1], true / true[-1]))
                pairs.append(false[-1] * true[-1])
        if not curves:
            return np.empty(0), np.empty(0)
        corners = np.unique(np.concatenate([false for false, _ in curves]).round(12))
        around = (corners[:, None] + [-1e-10, 1e-10]).ravel()  # a curve may rise straight up at a corner
        heights = [np.interp(around, false, true) for false, true in curves]
        return corners.repeat(2), np.average(heights, axis=0, weights=pairs)

    def calibration(self, bins: int = 5) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each band of probability: the mean probability, the share of cases, and the share of tests.

        The groups weigh the same, as the probabilities assume.
        """
        band = np.minimum((self.probability * bins).astype(int), bins - 1)
        weight = self.weight / np.bincount(self.is_case, self.weight)[self.is_case.astype(int)]
        total, said, cases = (
            np.bincount(band, weight * values, bins) for values in (1, self.probability, self.is_case)
        )
        return ratio(said, total), ratio(cases, total), total / total.sum()

    def _auc(self, weights: np.ndarray) -> np.ndarray:
        """A case is ranked only against the controls that the same model scored. Ties count half."""
        won, pairs = np.zeros((2, len(weights)))
        for split in np.unique(self.split):
            cases, controls = ((self.split == split) & (self.is_case == label) for label in (True, False))
            wins = (np.sign(self.probability[cases, None] - self.probability[controls]) + 1) / 2
            won += (weights[:, cases] @ wins * weights[:, controls]).sum(1)
            pairs += weights[:, cases].sum(1) * weights[:, controls].sum(1)
        return ratio(won, pairs)


def _estimate(resampled: np.ndarray, people: int, overlap: int, most_trials: float) -> Estimate:
    """A metric from 0 to 1, and Wilson's interval for as many independent trials as would vary as much.

    `people` are those on whom it rests. A score of 1 or 0 gets Clopper and Pearson's bound for them.
    """
    value = float(resampled[0])
    if people < MIN_PEOPLE or np.isnan(value):
        return Estimate(value, np.nan, np.nan)
    if (whole := round(value, 12)) in (0, 1):
        bound = 0.025 ** (1 / people)
        return Estimate(1.0, bound, 1.0) if whole else Estimate(0.0, 0.0, 1 - bound)
    variance = np.nanvar(resampled[1:]) * people / (people - 1)
    trials = min(value * (1 - value) / variance if variance > 1e-12 else people, most_trials) / overlap
    pull = stdtrit(people - 1, 0.975) ** 2 / trials
    centre, half = value + pull / 2, np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return Estimate(value, float((centre - half) / (1 + pull)), float((centre + half) / (1 + pull)))


def _difference(a: Estimate, b: Estimate, of_a: np.ndarray, of_b: np.ndarray, people: int) -> Estimate:
    """b - a, with Newcombe's paired interval: their own intervals, combined by their resamples' correlation.

    A percentile interval would have no width wherever two models happen to agree on a few people.
    """
    if np.isnan([a.low, b.low]).any():
        return Estimate(b.value - a.value, np.nan, np.nan)
    both = np.stack([of_a[1:], of_b[1:]])
    both = both[:, ~np.isnan(both).any(axis=0)]
    r = np.corrcoef(both)[0, 1] if both.std(axis=1).min() > 1e-9 else 0.0
    r -= np.clip(r, 0, 2 / people)  # a continuity correction

    def reach(one: float, other: float) -> float:
        return float(np.sqrt(one**2 + other**2 - 2 * r * one * other))

    gap = b.value - a.value
    return Estimate(
        gap, gap - reach(b.value - b.low, a.high - a.value), gap + reach(b.high - b.value, a.value - a.low)
    )
