"""A finished behaviour run, ready to code new recordings. It needs neither Lightning nor the study."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dyadscope.behaviour.bouts import Coder, Prediction
from dyadscope.behaviour.outputs import StepOutputs, combine
from dyadscope.behaviour.study import Recording
from dyadscope.errors import InputError, require
from dyadscope.hardware import best_device
from dyadscope.people import TrainedOn
from dyadscope.runs import Run, reading
from dyadscope.tables import read_table
from dyadscope.timegrid import TimeGrid
from experiments.tal.protocol import MOST_POOLED, STEP_RATIO
from lightning_modules.networks.heads import Network
from lightning_modules.networks.localizers import build_network, step_values
from lightning_modules.networks.weights import load_network


class Predictor:
    def __init__(self, run: Run) -> None:
        """The run may be someone else's, so all that it says is tried here, before any long work."""
        stored, self.device = run.manifest["predictor"], best_device()
        with reading(run.folder):
            self.simulated, self.made_with = stored["simulated"], stored["features"]
            self.trained_on = _trained_on(run, stored)
            self.study = _study_of(run)
            self.coder, self.pool = Coder.from_json(stored["coder"]), stored["pool"]
            self.grids = [TimeGrid(**grid) for grid in stored["grids"]]  # the commonest first
            self.channels: int = stored["models"][0]["architecture"]["channels"]
            if not (isinstance(self.pool, int) and 1 <= self.pool <= MOST_POOLED):
                raise ValueError("pool")
            self.networks = [
                (tuple(model["behaviours"]), _network(run, model).to(self.device))
                for model in stored["models"]
            ]
            grid = self.grids[0].pooled(self.pool)
            trial = self._outputs(np.zeros((2, self.channels), np.float32), grid, grid.duration(2))
            if set(trial.behaviours) != self.coder.thresholds.keys():
                raise ValueError("behaviours")
            self.coder.predict(trial)

    def check(self, recording: Recording) -> None:
        """Refuse features that are not like those of training."""
        features, place = recording.stored, f"Recording {recording.name}"
        require(
            features.channels == self.channels,
            f"{place} has {features.channels} channels, but the run was trained on {self.channels}. "
            "Extract its features as the study's were, as steps × channels.",
        )
        require(
            any(abs(np.log(features.grid.step_s / grid.step_s)) <= np.log(STEP_RATIO) for grid in self.grids),
            f"{place} has steps of {features.grid.step_s:.3f} s, but the run was trained on steps of "
            f"{self.grids[0].step_s:.3f} s. Extract its features as the study's were.",
        )
        _ = features.checksum  # refuses NaN

    def __call__(self, recording: Recording) -> Prediction:
        features = recording.stored.pooled(self.pool)
        return self.coder.predict(self._outputs(features.read(), features.grid, recording.duration))

    def _outputs(self, features: np.ndarray, grid: TimeGrid, duration: float) -> StepOutputs:
        values = torch.from_numpy(features)[None].to(self.device).float()
        mask = torch.ones(values.shape[:2], dtype=torch.bool, device=self.device)
        return combine(
            [
                StepOutputs(behaviours, grid, duration, step_values(network, values, mask)[0])
                for behaviours, network in self.networks
            ]
        )


def _study_of(run: Run) -> Path | None:
    """Where the run's study was when it trained."""
    with suppress(InputError):
        match run.settings:
            case {"data": {"study": str(folder)}}:
                return Path(folder)
    return None


def _trained_on(run: Run, stored: dict[str, Any]) -> TrainedOn:
    """A run without the full record still has the names in its splits.csv."""
    if "trained_on" in stored:
        return TrainedOn.from_json(stored["trained_on"])
    splits = read_table(run.folder / "splits.csv", ["person", "role"])
    rows = zip(splits.texts("person"), splits.texts("role"), strict=True)
    return TrainedOn.of_names(person for person, role in rows if role != "test")


def _network(run: Run, model: dict[str, Any]) -> Network:
    return load_network(lambda: build_network(**model["architecture"]), run.checkpoint(model["name"])).eval()
