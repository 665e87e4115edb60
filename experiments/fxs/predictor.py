"""What a finished gaze run needs to judge someone new, read from a run.json that may be anyone's."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self, get_args

import numpy as np
import torch

from dyadscope.gaze.eligibility import Eligibility
from dyadscope.gaze.encoding import Encoding
from dyadscope.gaze.sequence import GazeSequence
from dyadscope.gaze.study import Case
from dyadscope.gaze.training_people import read_trained_on
from dyadscope.gaze.voting import Vote, scores, sigmoid
from dyadscope.gaze.windows import WIDEST, Windows
from dyadscope.hardware import best_device, torch_threads
from dyadscope.people import TrainedOn
from dyadscope.runs import Run, reading
from dyadscope.settings import Settings
from lightning_modules.networks.gaze import AttentionGRU, score_windows
from lightning_modules.networks.weights import load_network


@dataclass(frozen=True)
class Fit:
    """One split's model."""

    checkpoint: Path
    encoding: Encoding
    slope: float  # of the calibration


@dataclass(frozen=True)
class Predictor:
    folder: Path
    network: dict[str, Any]  # the sizes of the AttentionGRU
    window_steps: int
    vote: Vote
    vote_stride: int
    setup: Settings  # how the study's files were read
    shared_calibration: bool
    simulated: bool
    eligibility: Eligibility
    cases: list[tuple[Case, list[Fit]]]
    trained_on: dict[str, TrainedOn]  # by the name of the case

    @classmethod
    def of_run(cls, run: Run) -> Self:
        with reading(run.folder):
            stored = run.manifest["predictor"]
            predictor = cls(
                run.folder,
                dict(stored["network"]),
                int(stored["window_steps"]),
                stored["vote"],
                int(stored["vote_stride"]),
                Settings(str(run.folder), dict(stored["setup"])),
                bool(stored.get("shared_calibration")),
                bool(stored["simulated"]),
                Eligibility(**stored["eligibility"]),
                [(Case(**one["case"]), [_fit(run, fit) for fit in one["fits"]]) for one in stored["cases"]],
                {
                    one["case"]["name"]: _trained_on(run, stored, one["case"]["name"])
                    for one in stored["cases"]
                },
            )
            predictor._check()
        return predictor

    def probabilities(self, fits: list[Fit], sequences: Mapping[str, GazeSequence]) -> dict[str, float]:
        """The mean over the splits' calibrated models."""
        if not sequences:
            return {}
        device, cores = best_device(), torch.get_num_threads()
        # A network's operations are too small to share among cores, so each core takes whole models.
        workers = min(cores, len(fits)) if device.type == "cpu" else 1
        with reading(self.folder), torch_threads(cores // workers), ThreadPoolExecutor(workers) as pool:
            networks = [self._network(fit).to(device) for fit in fits]
            means = np.mean(list(pool.map(partial(self._of_fit, sequences), fits, networks)), axis=0)
            if not np.isfinite(means).all():
                raise ValueError("its models give no probability")
        return dict(zip(sequences, means.tolist(), strict=True))

    def _network(self, fit: Fit) -> AttentionGRU:
        sizes = fit.encoding.channels, len(fit.encoding.regions)
        return load_network(lambda: AttentionGRU(*sizes, **self.network), fit.checkpoint)

    def _of_fit(self, sequences: Mapping[str, GazeSequence], fit: Fit, network: AttentionGRU) -> np.ndarray:
        voted: list[float] = []
        batch = 2048 if network.encoder.hidden_size <= 64 else 512  # or threads queue for Python's lock
        for people in _in_lots(sequences, self.window_steps):
            encoded = {name: fit.encoding.apply(sequences[name]) for name in people}
            windows = Windows(encoded, self.window_steps, self.vote_stride)
            voted += scores(windows, score_windows(network, windows, batch), self.vote).values()
        return sigmoid(fit.slope * np.array(voted))

    def _check(self) -> None:
        fits = [fit for _, own in self.cases for fit in own]
        texts = [
            text
            for case, _ in self.cases
            for text in (case.name, case.group, case.control, *case.only, *case.only.values())
        ]
        sound = {
            "window_steps": 2 <= self.window_steps <= WIDEST,
            "vote": self.vote in get_args(Vote),
            "vote_stride": self.vote_stride >= 1,
            "cases": self.cases and all(own for _, own in self.cases) and set(map(type, texts)) == {str},
            "slope": all(0 < fit.slope < np.inf for fit in fits),
            "inputs": all(fit.encoding.inputs == self.eligibility.inputs for fit in fits),
        }
        if faulty := [name for name, holds in sound.items() if not holds]:
            raise ValueError(f"{faulty[0]} cannot be right")


def _fit(run: Run, stored: Mapping[str, Any]) -> Fit:
    return Fit(run.checkpoint(stored["name"]), Encoding(**stored["encoding"]), float(stored["slope"]))


def _trained_on(run: Run, stored: Mapping[str, Any], case: str) -> TrainedOn:
    if "trained_on" in stored:
        return TrainedOn.from_json(stored["trained_on"][case])
    return read_trained_on(run.folder / "splits.csv", case)


def _in_lots(sequences: Mapping[str, GazeSequence], width: int, steps: int = 100_000) -> list[list[str]]:
    """People with about `steps` in all, so that memory does not grow with their number."""
    lots: dict[int, list[str]] = {}
    ends = np.cumsum([max(len(sequence), width) for sequence in sequences.values()])
    for name, end in zip(sequences, ends.tolist(), strict=True):
        lots.setdefault(end // steps, []).append(name)
    return list(lots.values())
