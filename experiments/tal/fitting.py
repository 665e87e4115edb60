"""One split of a behaviour study: fit its models, choose thresholds, and predict its test people."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datamodules.behaviour import BehaviourData
from dyadscope.behaviour.bouts import Coder, Prediction
from dyadscope.behaviour.calibration import tune_thresholds, untuned_coder
from dyadscope.behaviour.detection import Decoding
from dyadscope.behaviour.outputs import StepOutputs, combine
from dyadscope.behaviour.splitting import recordings_of
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import require
from dyadscope.splits import ROLES, Split
from experiments.tal.protocol import Protocol
from experiments.training import Training
from lightning_modules.callbacks.localization import CollectOutputs, LocalizationMetrics
from lightning_modules.localizer import Localizer
from lightning_modules.networks.pyramid import PyramidTransformer


@dataclass(frozen=True)
class Fitted:
    sides: dict[str, list[Recording]]
    models: list[dict[str, Any]]  # each one's name, behaviours and architecture
    coder: Coder
    validation: dict[str, Prediction]
    test: dict[str, Prediction]


def fit_split(
    training: Training, study: BehaviourStudy, split: Split, protocol: Protocol, prefix: str
) -> Fitted:
    sides = {role: recordings_of(study, getattr(split, role)) for role in ROLES}
    coder = untuned_coder(study, sides["train"], Decoding(**training.config.options("decode")))
    behaviours = list(coder.thresholds)
    require(behaviours, f"{study.root}: the training recordings hold no event, so there is nothing to learn.")

    models, outputs = [], []
    for number, group in enumerate(
        [[label] for label in behaviours] if protocol.per_behaviour else [behaviours], 1
    ):
        for member in range(1, protocol.members + 1):
            # Numbered, since a label need not be a valid file name.
            name = prefix + (f"behaviour{number}" if protocol.per_behaviour else "model")
            name += f"-member{member}" if protocol.members > 1 else ""
            data = BehaviourData(sides, group, training.seed_of(name), **training.config.options("data"))
            module = _fit(training, name, data, coder)
            models.append({"name": name, "behaviours": group, "architecture": module.architecture})
            outputs.append({side: _outputs(training, module, data, side) for side in ("val", "test")})

    val, test = (
        {item.name: combine([model[side][item.name] for model in outputs]) for item in sides[side]}
        for side in ("val", "test")
    )
    coder = tune_thresholds(coder, sides["val"], val)
    return Fitted(
        sides, models, coder, *({name: coder.predict(o) for name, o in side.items()} for side in (val, test))
    )


def _fit(training: Training, name: str, data: BehaviourData, coder: Coder) -> Localizer:
    def build() -> Localizer:
        typical, longest = np.percentile(data.bout_steps, [50, 95]).tolist()
        module = Localizer(
            data.channels, len(data.behaviours), typical, longest, **training.config.options("model")
        )
        if isinstance(module.network, PyramidTransformer):
            module.network.standardize(*data.statistics())
        return module

    metrics = LocalizationMetrics(data.sides["val"], data.behaviours, coder)
    return training.fit(name, build, data, [metrics], monitor="val/mAP")


def _outputs(training: Training, module: Localizer, data: BehaviourData, side: str) -> dict[str, StepOutputs]:
    collected = CollectOutputs(data.sides[side], data.behaviours)
    trainer = training.trainer([collected], limit_test_batches=None, fast_dev_run=False, logger=False)
    trainer.test(module, data.scoring_dataloader(side), verbose=False)
    return collected.outputs
