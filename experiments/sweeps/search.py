"""Choosing each trial's values."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from experiments.sweeps.definition import Sweep
from experiments.sweeps.parameters import Choice
from experiments.sweeps.trials import Trial
from experiments.validation import LOWER_IS_BETTER

DEFAULT_TRIALS = 20
RANDOM_START = 6  # scored trials before a Bayesian search begins to steer


class Search:
    def __init__(self, sweep: Sweep, count: int | None, seed: int) -> None:
        self.sweep, self.seed = sweep, seed
        most = count or sweep.run_cap
        self.count = len(self._grid[:most]) if sweep.method == "grid" else most or DEFAULT_TRIALS

    @cached_property
    def _grid(self) -> list[dict[str, Any]]:
        return self.sweep.grid()

    def propose(self, folder: Path, earlier: Sequence[Trial]) -> Trial:
        sweep = self.sweep
        if sweep.method == "grid":
            return Trial(folder, self._grid[len(earlier)])
        rng = np.random.default_rng([self.seed, len(earlier)])
        quantiles = {name: rng.random() for name in sweep.parameters}
        scored = [
            one
            for one in (earlier if sweep.method == "bayes" else ())
            if one.finished and not math.isnan(one.scores[sweep.metric])
        ]
        if steered := len(scored) >= RANDOM_START:
            quantiles |= self._promising(scored, int(rng.integers(2**32)))
        values = {name: sweep.parameters[name].at(quantile) for name, quantile in quantiles.items()}
        return Trial(folder, values, quantiles, steered)

    def _promising(self, scored: Sequence[Trial], seed: int) -> dict[str, float]:
        """Optuna searches over quantiles, so that it serves every one of W&B's distributions."""
        import optuna
        from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        parameters, metric = (
            {name: self.sweep.parameters[name] for name in self.sweep.varied},
            self.sweep.metric,
        )
        space: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(one.middles())
            if isinstance(one, Choice)
            else FloatDistribution(0, 1)
            for name, one in parameters.items()
        }
        study = optuna.create_study(
            direction="minimize" if metric in LOWER_IS_BETTER else "maximize",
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
