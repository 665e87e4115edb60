"""One case group against the controls: every split's results, pooled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from dyadscope.gaze.evaluation.confounds import comes_near
from dyadscope.gaze.evaluation.splitting import Labels
from dyadscope.gaze.study import Case, GazeStudy
from dyadscope.metrics.intervals import Estimate
from dyadscope.metrics.participants import Verdicts

NETWORK = "rnn"  # its key in a run's files, whatever its backbone
_SIDES = ("case", "control")

Outcomes = Sequence[Mapping[str, Any]]  # one for each split


@dataclass(frozen=True, eq=False)
class Comparison:
    case: Case
    labels: Labels
    subjects: Mapping[str, str]
    splits: int  # 0 for a finished run that is tested on another study, which has only `models`
    models: dict[str, Verdicts]  # the network first
    confounds: dict[str, Verdicts] = field(default_factory=dict)
    by_seconds: dict[str, Verdicts] = field(default_factory=dict)
    validation: Verdicts | None = None
    attention_by_position: np.ndarray = field(default_factory=lambda: np.empty(0))  # (window steps,)
    attention_by_kind: dict[str, np.ndarray] = field(default_factory=dict)  # shares of attention and of time
    shuffled: list[Verdicts] = field(default_factory=list)  # the network, fitted again to shuffled labels
    backbone: str | None = None  # the name of the user's class, if it replaces the GRU

    @classmethod
    def of_outcomes(
        cls,
        case: Case,
        study: GazeStudy,
        labels: Labels,
        outcomes: Outcomes,
        shuffled: Sequence[tuple[Labels, Outcomes]] = (),
        backbone: str | None = None,
    ) -> Self:
        families, subjects = study.families(), study.subjects()

        def pooled(key: str, labels: Labels = labels, outcomes: Outcomes = outcomes) -> dict[str, Verdicts]:
            return {
                name: Verdicts.of_splits([one[key][name] for one in outcomes], labels, families, subjects)
                for name in outcomes[0][key]
            }

        attention = [outcome["attention"] for outcome in outcomes]
        kinds = dict.fromkeys(kind for one in attention for kind in one["kinds"])
        return cls(
            case,
            labels,
            subjects,
            len(outcomes),
            pooled("models"),
            pooled("confounds"),
            pooled("by_seconds"),
            Verdicts.of_splits([outcome["validation"] for outcome in outcomes], labels, families, subjects),
            np.mean([one["position"] for one in attention], axis=0),
            {kind: np.mean([one["kinds"].get(kind, (0, 0)) for one in attention], axis=0) for kind in kinds},
            [pooled("models", *one)[NETWORK] for one in shuffled],
            backbone,
        )

    @property
    def network(self) -> dict[str, Estimate]:
        return self.models[NETWORK].scores

    def shown(self, model: str) -> str:
        """What a report calls a model."""
        return self.backbone if self.backbone and model == NETWORK else model

    def recordings(self, tested: bool = False) -> tuple[list[str], list[str]]:
        """The recordings of the cases and of the controls: all, or those that some split tested."""
        names = sorted(set(self.models[NETWORK].person.tolist()) if tested else self.labels)
        return [name for name in names if self.labels[name]], [
            name for name in names if not self.labels[name]
        ]

    def people(self, tested: bool = False) -> list[int]:
        """How many cases and how many controls those recordings are of."""
        return [len({self.subjects[name] for name in names}) for names in self.recordings(tested)]

    @cached_property
    def near_confounds(self) -> list[str]:
        """The confounds that predict nearly as well as the network, the strongest first."""
        aucs = {name: verdicts.scores["auc"].value for name, verdicts in self.confounds.items()}
        near = [name for name, auc in aucs.items() if comes_near(auc, self.network["auc"].value)]
        return sorted(near, key=lambda name: -aucs[name])

    def p_value(self, metric: str) -> float:
        """The permutation test's p-value.

        How often shuffled labels score as well as the true ones, which count as one shuffle.
        """
        observed = self.network[metric].value
        as_good = sum(verdicts.scores[metric].value >= observed - 1e-12 for verdicts in self.shuffled)
        return np.nan if np.isnan(observed) else (1 + as_good) / (1 + len(self.shuffled))

    def metrics(self) -> dict[str, Any]:
        def scores(named: Mapping[str, Verdicts]) -> dict[str, Any]:
            return {name: verdicts.scores for name, verdicts in named.items()}

        p_values = {f"p_{metric}": self.p_value(metric) for metric in ("accuracy", "auc")}
        return {
            "control": self.case.control,
            "people": dict(zip(_SIDES, self.people(), strict=True)),
            "people_tested": dict(zip(_SIDES, self.people(tested=True), strict=True)),
            "recordings": dict(zip(_SIDES, map(len, self.recordings()), strict=True)),
            "splits": self.splits,
            "models": scores(self.models),
            "confounds": scores(self.confounds),
            "confounds_near_the_model": self.near_confounds,
            "by_seconds": {seconds: one.scores["accuracy"] for seconds, one in self.by_seconds.items()},
            "validation": self.validation and self.validation.scores,
            "attention": {
                kind: {"attention": a, "time": t} for kind, (a, t) in self.attention_by_kind.items()
            },
            "permutation_test": {"shuffles": len(self.shuffled), **p_values} if self.shuffled else None,
        }
