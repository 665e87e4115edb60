"""One split of a behaviour study: fit its models, choose thresholds, and predict its test people."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from datamodules.behaviour import BehaviourData
from dyadscope.behaviour.bouts import Coder, Prediction
from dyadscope.behaviour.calibration import tune_thresholds, untuned_coder
from dyadscope.behaviour.detection import Decoding
from dyadscope.behaviour.outputs import StepOutputs, combine
from dyadscope.behaviour.splitting import recordings_of
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import require
from dyadscope.features.signature import Signature
from dyadscope.reports.behaviour_methods import Procedure
from dyadscope.splits import ROLES, Split
from experiments.tal.protocol import Protocol
from experiments.training import Training
from lightning_modules.callbacks.localization import CollectOutputs, LocalizationMetrics
from lightning_modules.localizer import Localizer
from lightning_modules.networks.localizers import network_class


@dataclass(frozen=True)
class Fitted:
    sides: dict[str, list[Recording]]
    models: list[dict[str, Any]]  # each one's name, behaviours and architecture
    networks: list[str]  # each one's description
    fits: list[str]  # the names of all that was fitted on the way
    coder: Coder
    validation: dict[str, Prediction]
    test: dict[str, Prediction]


def fit_split(
    training: Training, study: BehaviourStudy, split: Split, protocol: Protocol, prefix: str
) -> Fitted:
    sides = {role: recordings_of(study, getattr(split, role), role) for role in ROLES}
    coder = untuned_coder(study, sides["train"], Decoding(**training.config.options("decode")))
    behaviours = list(coder.thresholds)
    require(behaviours, f"{study.root}: the training recordings hold no event, so there is nothing to learn.")

    models, networks, fits, on_val, on_test = [], [], [], [], []
    for name, group in protocol.models(behaviours, prefix):
        data = _data(training, name, sides, group)
        metrics = LocalizationMetrics(sides["val"], group, coder)
        untrained = partial(Localizer.for_data, data, **training.config.options("model"))
        module = training.fit(name, untrained, data, [metrics], monitor="val/mAP")
        on_val.append(_outputs(training, module, data, "val"))
        fits.append(name)
        if protocol.refit and not training.config.config.trainer.fast_dev_run:
            epochs, name = math.ceil(protocol.refit * len(training.history(name))), f"{name}-refit"
            everyone = _data(training, name, {"train": sides["train"] + sides["val"]}, group)
            module = training.fit(
                name, partial(_copy, module), everyone, max_epochs=epochs, limit_val_batches=0
            )
            fits.append(name)
        on_test.append(_outputs(training, module, data, "test"))
        models.append({"name": name, "behaviours": group, "architecture": module.architecture})
        networks.append(module.network.description)

    val, test = (
        {name: combine([model[name] for model in outputs]) for name in outputs[0]}
        for outputs in (on_val, on_test)
    )
    coder = tune_thresholds(coder, sides["val"], val)
    validation, tested = ({name: coder.predict(one) for name, one in side.items()} for side in (val, test))
    return Fitted(sides, models, networks, fits, coder, validation, tested)


def procedure_of(training: Training, folds: Sequence[Fitted], made_with: Signature | None) -> Procedure:
    settings = training.config.config
    return Procedure(
        " or ".join(dict.fromkeys(network for fold in folds for network in fold.networks)),
        settings.preset or "default",
        training.config.seed,
        settings.protocol.members,
        settings.protocol.per_behaviour,
        list(made_with["streams"]) if made_with else [],
    )


def _data(
    training: Training, name: str, sides: dict[str, list[Recording]], group: list[str]
) -> BehaviourData:
    options = training.config.options("data")
    if not network_class(training.config.config.model.kind).learns_backwards:
        options["reverse"] = 0
    return BehaviourData(sides, group, training.seed_of(name), **options)


def _copy(chosen: Localizer) -> Localizer:
    module = Localizer(**chosen.hparams)
    module.load_state_dict(chosen.state_dict())
    return module


def _outputs(training: Training, module: Localizer, data: BehaviourData, side: str) -> dict[str, StepOutputs]:
    collected = CollectOutputs(data.sides[side], data.behaviours)
    trainer = training.trainer([collected], limit_test_batches=None, fast_dev_run=False, logger=False)
    trainer.test(module, data.scoring_dataloader(side), verbose=False)
    return collected.outputs
