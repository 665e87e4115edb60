"""A finished behaviour run, ready to code new recordings. It needs neither Lightning nor the study."""

import numpy as np
import torch

from dyadscope.behaviour.bouts import Coder, Prediction
from dyadscope.behaviour.outputs import StepOutputs, combine
from dyadscope.behaviour.study import Recording
from dyadscope.errors import require
from dyadscope.hardware import best_device
from dyadscope.runs import Run
from dyadscope.timegrid import TimeGrid
from experiments.tal.protocol import STEP_RATIO
from lightning_modules.networks.localizers import build_network, step_values
from lightning_modules.networks.weights import load_weights


class Predictor:
    def __init__(self, run: Run) -> None:
        self.stored = run.manifest["predictor"]
        self.coder = Coder.from_json(self.stored["coder"])
        self.grids = [TimeGrid(**grid) for grid in self.stored["grids"]]  # the commonest first
        self.channels: int = self.stored["models"][0]["architecture"]["channels"]
        self.device = best_device()
        self.networks = []
        for model in self.stored["models"]:
            network = build_network(**model["architecture"])
            load_weights(network, run.checkpoint(model["name"]))
            self.networks.append((tuple(model["behaviours"]), network.to(self.device).eval()))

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
        features = recording.stored.pooled(self.stored["pool"])
        values = torch.from_numpy(features.read())[None].to(self.device).float()
        mask = torch.ones(values.shape[:2], dtype=torch.bool, device=self.device)
        outputs = [
            StepOutputs(behaviours, features.grid, recording.duration, step_values(network, values, mask)[0])
            for behaviours, network in self.networks
        ]
        return self.coder.predict(combine(outputs))
