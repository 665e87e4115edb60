"""The behaviour run that fine-tuning starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.people import TrainedOn
from dyadscope.runs import Run
from experiments.tal.predictor import stored_inputs, trained_on
from experiments.tal.records import Record
from lightning_modules.localizer import Localizer, LocalizerSpec
from lightning_modules.networks.weights import load_weights


@dataclass(frozen=True)
class Parent:
    run: Run
    record: Record
    trained_on: TrainedOn

    @classmethod
    def of(cls, run: Run) -> Self:
        record = run.predictor(Record)
        for model in record.models:
            run.require_trust(model.architecture.backbone)
        return cls(run, record, trained_on(run, record))

    @property
    def network_options(self) -> dict[str, Any]:
        """The options that give its network, by dotted name."""
        return {
            f"model.{name}": value for name, value in self.record.models[0].architecture.arguments.items()
        }

    def start(self, module: Localizer, behaviours: Sequence[str]) -> Localizer:
        """Give `module` the weights of the first model that shares the most of `behaviours`."""
        record = self.record
        model = max(record.models, key=lambda one: len(set(one.behaviours) & set(behaviours)))
        decoder = BoutDecoder.from_json(record.decoder.model_dump()).limited_to(model.behaviours)
        steps_s = [grid.pooled(record.pool).step_s for grid in record.grids]
        architecture, known = model.architecture.arguments, self.trained_on.to_json()
        inputs = stored_inputs(self.run, model)
        module.restore(
            LocalizerSpec(
                architecture,
                model.behaviours,
                decoder.to_json(),
                steps_s,
                record.features,
                known,
                inputs.to_json() if inputs else None,
            )
        )
        load_weights(module.network, self.run.checkpoint(model.name))
        return module
