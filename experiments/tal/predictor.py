"""A finished behaviour run, ready to code new recordings. It needs neither Lightning nor the study."""

from dataclasses import replace
from functools import cache

import torch

from dyadscope.behaviour.decoding.bouts import BoutDecoder, Prediction
from dyadscope.behaviour.decoding.step_outputs import StepOutputs, combine
from dyadscope.behaviour.inputs.model_inputs import ModelInputs
from dyadscope.behaviour.preparation import at_step, require_like_training
from dyadscope.behaviour.study import Recording
from dyadscope.errors import InputError
from dyadscope.hardware import best_device
from dyadscope.io.tables import read_table
from dyadscope.people import TrainedOn
from dyadscope.runs import Run
from experiments.tal.records import Model, Record
from lightning_modules.networks.heads import Network
from lightning_modules.networks.localizers import build_network, step_outputs
from lightning_modules.networks.weights import load_spec, load_weights


class Predictor:
    def __init__(self, run: Run) -> None:
        self.run, self.record, self.device = run, run.predictor(Record), best_device()
        self.decoder = BoutDecoder.from_json(self.record.decoder.model_dump())
        self.trained_on = trained_on(run, self.record)
        self.step_s = self.record.grids[0].pooled(self.record.pool).step_s
        self.models = [(one, stored_inputs(run, one), self._network(one)) for one in self.record.models]

    @property
    def blocks(self) -> set[str] | None:
        """The blocks that the models read, or None for all."""
        if self.record.features and self.run.manifest["format"] == 1:  # those of the main video
            return set(self.record.features["streams"])
        return {name for _, inputs, _ in self.models if inputs for name in inputs.blocks} or None

    def on_steps(self, recording: Recording) -> Recording:
        """The recording, with its features on the models' steps."""
        pooled = replace(recording, features=recording.stored.pooled(self.record.pool))
        return at_step(pooled, self.step_s)

    def check(self, recording: Recording) -> None:
        """Refuse features that are not like those of training."""
        (model, inputs, _), steps_s = self.models[0], [one.step_s for one in self.record.grids]
        if inputs and inputs.streams:  # which are read from any step that is no coarser than the model's
            steps_s = [self.step_s, min(self.step_s, recording.stored.grid.step_s)]
        view = (inputs or ModelInputs([])).view(recording.stored)
        require_like_training(recording.name, view, model.architecture.channels, steps_s)
        _ = recording.stored.checksum  # refuses NaN

    def __call__(self, recording: Recording) -> Prediction:
        return self.decoder.predict(self.outputs(recording))

    def outputs(self, recording: Recording) -> StepOutputs:
        features, outputs = self.on_steps(recording).stored, []
        read = cache(lambda: features.read())
        for model, inputs, network in self.models:
            view = (inputs or ModelInputs([])).view(features)
            values = (
                torch.from_numpy(view.read() if view.inputs.streams else read())[None].to(self.device).float()
            )
            mask = torch.ones(values.shape[:2], dtype=torch.bool, device=self.device)
            (own,) = step_outputs(
                network, values, mask, model.behaviours, [(features.grid, recording.duration)]
            )
            outputs.append(view.declining(own) if inputs else own)
        return combine(outputs)

    def _network(self, model: Model) -> Network:
        self.run.require_trust(model.architecture.backbone)
        network = build_network(**model.architecture.arguments)
        return load_weights(network, self.run.checkpoint(model.name)).eval().to(self.device)


def stored_inputs(run: Run, model: Model) -> ModelInputs | None:
    stored = load_spec(path := run.checkpoint(model.name)).get("inputs")
    try:
        return ModelInputs.from_json(stored) if stored else None
    except (KeyError, AttributeError, TypeError, ValueError):
        raise InputError(f"{path} is damaged. Copy the run folder again.") from None


def trained_on(run: Run, record: Record) -> TrainedOn:
    """Whom the run was trained on. A run without the full record still has the names in its splits.csv."""
    if record.trained_on is not None:
        return record.trained_on
    splits = read_table(run.folder / "splits.csv", ["person", "role"])
    rows = zip(splits.texts("person"), splits.texts("role"), strict=True)
    return TrainedOn.of_names(person for person, role in rows if role != "test")
