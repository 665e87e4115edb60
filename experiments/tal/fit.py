"""One split of a behaviour study: fit its models, choose thresholds, and predict its test people."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from datamodules.behaviour import BehaviourData
from dyadscope.behaviour.decoding.calibration import tune_thresholds, untuned_decoder
from dyadscope.behaviour.decoding.detection import Decoding
from dyadscope.behaviour.decoding.step_outputs import StepOutputs, combine
from dyadscope.behaviour.splitting import recordings_of
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import require
from dyadscope.splits import ROLES, Split
from experiments.fitting import Training
from experiments.tal.parent import Parent
from experiments.tal.protocol import Protocol
from experiments.tal.records import Architecture, Model
from experiments.tal.results import Fitted
from lightning_modules.callbacks.localization import CollectOutputs, LocalizationMetrics
from lightning_modules.localizer import Localizer


def fit_split(
    training: Training,
    study: BehaviourStudy,
    split: Split,
    protocol: Protocol,
    prefix: str,
    parent: Parent | None,
) -> Fitted:
    config = training.config
    subsets = {role: recordings_of(study, getattr(split, role), role) for role in ROLES}
    decoder = untuned_decoder(study, subsets["train"], Decoding(**config.options("decode")))
    if training.run.manifest["format"] == 1:
        decoder = replace(decoder, filling=())  # such a run's bouts are decoded one behaviour at a time
    require(decoder.thresholds, f"{study.root}: the training recordings hold no event to learn from.")
    new = partial(Localizer, decoder.decoding, protocol.tious, **config.options("model"))

    def data_for(name: str, subsets: dict[str, list[Recording]], behaviours: list[str]) -> BehaviourData:
        return BehaviourData.of_subsets(
            study, subsets, behaviours, training.seed_of(name), **config.options("data")
        )

    models, networks, inputs, fits, on_val, on_test = [], [], [], {}, [], []
    for name, group in protocol.models(list(decoder.thresholds), prefix):
        data = data_for(name, subsets, group)
        build = partial(_from_parent, new, parent, group) if parent else new
        module = training.fit(name, build, data, [LocalizationMetrics(tune=False)], monitor="val/mAP")
        on_val.append(_outputs(training, module, data, "val"))
        fits[name] = group
        if protocol.refit and not config.config.trainer.fast_dev_run:
            epochs, name = math.ceil(protocol.refit * len(training.history(name))), f"{name}-refit"
            everyone = data_for(name, {"train": subsets["train"] + subsets["val"]}, group)
            module = training.fit(
                name, partial(_copy, new, module), everyone, max_epochs=epochs, limit_val_batches=0
            )
            fits[name] = group
        on_test.append(_outputs(training, module, data, "test"))
        models.append(
            Model(name=name, behaviours=group, architecture=Architecture(**module.spec.architecture))
        )
        networks.append(module.network.description)
        inputs.append(module.inputs)

    val, test = (
        {name: combine([model[name] for model in outputs]) for name in outputs[0]}
        for outputs in (on_val, on_test)
    )
    decoder = tune_thresholds(decoder, subsets["val"], val)
    for name, group in fits.items():
        training.update_checkpoint(name, "tuned.thresholds", [decoder.thresholds[label] for label in group])
    validation, tested = (
        {name: decoder.predict(one) for name, one in subset.items()} for subset in (val, test)
    )
    twice_coded = {item.name: test[item.name] for item in subsets["test"] if item.second_coding}
    return Fitted(
        split,
        subsets,
        models,
        networks,
        list(fits),
        decoder,
        validation,
        tested,
        list(filter(None, inputs)),
        twice_coded,
    )


def _from_parent(new: Callable[[], Localizer], parent: Parent, behaviours: list[str]) -> Localizer:
    return parent.start(new(), behaviours)


def _copy(new: Callable[[], Localizer], chosen: Localizer) -> Localizer:
    return new().continue_from(chosen)


def _outputs(
    training: Training, module: Localizer, data: BehaviourData, subset: str
) -> dict[str, StepOutputs]:
    collected = CollectOutputs()
    trainer = training.trainer(
        [collected], limit_val_batches=None, limit_test_batches=None, fast_dev_run=False
    )
    (trainer.validate if subset == "val" else trainer.test)(module, data, verbose=False)
    return collected.outputs
