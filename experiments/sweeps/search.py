"""Choosing each trial's values."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from experiments.sweeps.definition import Sweep
from experiments.sweeps.parameters import Choice
from experiments.sweeps.trials import Trial
from experiments.task import task_named

DEFAULT_TRIALS = 20
RANDOM_START = 6  # scored trials before a Bayesian search begins to steer


class Search:
    def __init__(self, sweep: Sweep, count: int | None, seed: int) -> None:
        self.sweep, self.seed = sweep, seed
        self._most = count or sweep.run_cap
        self.count = self.count_with([])

    def count_with(self, earlier: Sequence[Trial]) -> int:
        """Count the sweep's trials, including the recorded ones."""
        if self.sweep.method != "grid":
            return max(self._most or DEFAULT_TRIALS, len(earlier))
        whole = len(earlier) + sum(1 for _ in self._untried(earlier))
        return max(min(whole, self._most or whole), len(earlier))

    @cached_property
    def _grid(self) -> list[dict[str, Any]]:
        return self.sweep.grid()

    def _untried(self, earlier: Sequence[Trial]) -> Iterator[dict[str, Any]]:
        """Yield the grid points that no trial has. A stored sweep may hold trials that are off the grid."""
        tried = Counter(
            json.dumps([trial.values.get(name) for name in self.sweep.parameters]) for trial in earlier
        )
        for point in self._grid:
            tried[key := json.dumps(list(point.values()))] -= 1
            if tried[key] < 0:
                yield point

    def propose(self, folder: Path, earlier: Sequence[Trial]) -> Trial:
        sweep = self.sweep
        if sweep.method == "grid":
            return Trial(folder, next(self._untried(earlier)))
        rng = np.random.default_rng([self.seed, len(earlier)])
        quantiles = {name: rng.random() for name in sweep.parameters}
        scored = [
            one
            for one in (earlier if sweep.method == "bayes" else ())
            if one.finished and not math.isnan(one.scores[sweep.metric])
        ]
        if steered := len(scored) >= RANDOM_START:
            quantiles |= self._suggest(scored, int(rng.integers(2**32)))
        values = {name: sweep.parameters[name].at(quantile) for name, quantile in quantiles.items()}
        return Trial(folder, values, quantiles, steered)

    def _suggest(self, scored: Sequence[Trial], seed: int) -> dict[str, float]:
        """Ask Optuna's TPE for the next values, as quantiles, which suit all of W&B's distributions."""
        import optuna
        from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        metric = self.sweep.metric
        parameters = {name: self.sweep.parameters[name] for name in self.sweep.varied}
        space: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(one.middles())
            if isinstance(one, Choice)
            else FloatDistribution(0, 1)
            for name, one in parameters.items()
        }
        study = optuna.create_study(
            direction=task_named(self.sweep.task).scores.goal(metric),
            sampler=optuna.samplers.TPESampler(n_startup_trials=0, seed=seed),
        )
        for trial in scored:
            point = {
                name: one.middles()[one.values.index(trial.values[name])]
                if isinstance(one, Choice)
                else trial.quantiles[name]
                for name, one in parameters.items()
            }
            study.add_trial(
                optuna.create_trial(params=point, distributions=space, value=trial.scores[metric])
            )
        return study.ask(space).params
