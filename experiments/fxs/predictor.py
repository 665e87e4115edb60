"""A finished gaze run, ready to classify new participants. It needs neither Lightning nor the study."""

import operator
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce

import numpy as np
import torch
from torch import nn

from dyadscope.errors import require
from dyadscope.gaze.evaluation.training_people import read_trained_on
from dyadscope.gaze.evaluation.voting import scores, sigmoid
from dyadscope.gaze.preprocessing.sequence import GazeSequence
from dyadscope.gaze.preprocessing.windows import Windows
from dyadscope.hardware import best_device, torch_threads
from dyadscope.io.study_settings import Settings
from dyadscope.people import TrainedOn
from dyadscope.runs import Run
from experiments.fxs.records import Fit, Record
from lightning_modules.networks.gaze import build_classifier, score_windows
from lightning_modules.networks.weights import load_weights


class Predictor:
    def __init__(self, run: Run) -> None:
        self.run, self.record = run, run.predictor(Record)
        self.architecture = self.record.network.model_dump()
        run.require_trust(self.architecture.get("backbone"))
        self.setup = Settings(str(run.folder), self.record.setup)
        self.trained_on = self.record.trained_on or {
            one.case.name: read_trained_on(run.folder / "splits.csv", one.case.name)
            for one in self.record.cases
        }

    @property
    def trained_on_any(self) -> TrainedOn:
        """Everyone whom any comparison's models were trained on."""
        return reduce(operator.or_, self.trained_on.values())

    def probabilities(self, fits: Sequence[Fit], sequences: Mapping[str, GazeSequence]) -> dict[str, float]:
        """The mean over the splits' calibrated models."""
        if not sequences:
            return {}
        device, cores = best_device(), torch.get_num_threads()
        # A network's operations are too small to share among cores, so each core takes whole models.
        workers = min(cores, len(fits)) if device.type == "cpu" else 1
        with torch_threads(cores // workers), ThreadPoolExecutor(workers) as pool:
            networks = [self._network(fit).to(device) for fit in fits]
            means = np.mean(list(pool.map(partial(self._of_fit, sequences), fits, networks)), axis=0)
        require(
            np.isfinite(means).all(), f"The models of {self.run.folder} give no probability. Copy it again."
        )
        return dict(zip(sequences, means.tolist(), strict=True))

    def _network(self, fit: Fit) -> nn.Module:
        network = build_classifier(fit.encoding, self.record.window_steps, **self.architecture)
        return load_weights(network, self.run.checkpoint(fit.name))

    def _of_fit(self, sequences: Mapping[str, GazeSequence], fit: Fit, network: nn.Module) -> np.ndarray:
        record, voted = self.record, list[float]()
        batch = (
            2048 if self.architecture.get("hidden", np.inf) <= 64 else 512
        )  # or threads queue for Python's lock
        for people in _in_lots(sequences, record.window_steps):
            encoded = {name: fit.encoding.apply(sequences[name]) for name in people}
            windows = Windows(encoded, record.window_steps, record.vote_stride)
            voted += scores(windows, score_windows(network, windows, batch), record.vote).values()
        return sigmoid(fit.slope * np.array(voted))


def _in_lots(sequences: Mapping[str, GazeSequence], width: int, steps: int = 100_000) -> list[list[str]]:
    """People with about `steps` in all, so that memory does not grow with their number."""
    lots: dict[int, list[str]] = {}
    ends = np.cumsum([max(len(sequence), width) for sequence in sequences.values()])
    for name, end in zip(sequences, ends.tolist(), strict=True):
        lots.setdefault(end // steps, []).append(name)
    return list(lots.values())
