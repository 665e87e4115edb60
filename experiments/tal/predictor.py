"""A finished behaviour run, ready to code new recordings. It needs neither Lightning nor the study."""

import torch

from dyadscope.behaviour.decoding.bouts import BoutDecoder, Prediction
from dyadscope.behaviour.decoding.step_outputs import combine
from dyadscope.behaviour.preparation import require_like_training
from dyadscope.behaviour.study import Recording
from dyadscope.hardware import best_device
from dyadscope.io.tables import read_table
from dyadscope.people import TrainedOn
from dyadscope.runs import Run
from experiments.tal.records import Model, Record
from lightning_modules.networks.heads import Network
from lightning_modules.networks.localizers import build_network, step_outputs
from lightning_modules.networks.weights import load_weights


class Predictor:
    def __init__(self, run: Run) -> None:
        self.run, self.record, self.device = run, run.predictor(Record), best_device()
        self.decoder = BoutDecoder.from_json(self.record.decoder.model_dump())
        self.trained_on = trained_on(run, self.record)
        self.networks = [(model.behaviours, self._network(model)) for model in self.record.models]

    def check(self, recording: Recording) -> None:
        """Refuse features that are not like those of training."""
        channels, steps_s = (
            self.record.models[0].architecture.channels,
            [one.step_s for one in self.record.grids],
        )
        require_like_training(recording.name, recording.stored, channels, steps_s)
        _ = recording.stored.checksum  # refuses NaN

    def __call__(self, recording: Recording) -> Prediction:
        features = recording.stored.pooled(self.record.pool)
        values = torch.from_numpy(features.read())[None].to(self.device).float()
        mask = torch.ones(values.shape[:2], dtype=torch.bool, device=self.device)
        clocks = [(features.grid, recording.duration)]
        outputs = [
            step_outputs(network, values, mask, labels, clocks)[0] for labels, network in self.networks
        ]
        return self.decoder.predict(combine(outputs))

    def _network(self, model: Model) -> Network:
        self.run.require_trust(model.architecture.backbone)
        network = build_network(**model.architecture.arguments)
        return load_weights(network, self.run.checkpoint(model.name)).eval().to(self.device)


def trained_on(run: Run, record: Record) -> TrainedOn:
    """Whom the run was trained on. A run without the full record still has the names in its splits.csv."""
    if record.trained_on is not None:
        return record.trained_on
    splits = read_table(run.folder / "splits.csv", ["person", "role"])
    rows = zip(splits.texts("person"), splits.texts("role"), strict=True)
    return TrainedOn.of_names(person for person, role in rows if role != "test")
