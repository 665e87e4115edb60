"""The LightningModule that finds behaviours in recordings."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from lightning import Callback
from torch import Tensor

from datamodules.behaviour import BehaviourData
from datamodules.behaviour_batches import Batch
from dyadscope.behaviour.copies import contents
from dyadscope.behaviour.decoding.bouts import BoutDecoder, bout_rows
from dyadscope.behaviour.decoding.calibration import untuned_decoder
from dyadscope.behaviour.decoding.detection import DEFAULT_THRESHOLD, Decoding
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.inputs.model_inputs import ModelInputs
from dyadscope.behaviour.inputs.selection import choose_inputs, refitted, with_novelty
from dyadscope.behaviour.preparation import require_like_training, require_same_blocks
from dyadscope.errors import require
from dyadscope.features.signature import Signature, require_same_signature
from dyadscope.metrics.ap import THRESHOLDS
from dyadscope.people import TrainedOn
from lightning_modules.base import EXTRA_STATE, Backbone, OptimizerClass, SchedulerClass, SizedModule
from lightning_modules.callbacks.localization import CollectOutputs, LocalizationMetrics
from lightning_modules.localization_losses import focal_and_squared_error, overlap_and_quality
from lightning_modules.networks.classes import storable
from lightning_modules.networks.heads import Heads, Network
from lightning_modules.networks.localizers import build_network, copy_weights, network_class, step_outputs
from lightning_modules.networks.pyramid import ATTENTION_HEADS
from lightning_modules.networks.weights import load_spec
from lightning_modules.optimizer import MuonAdamW

NETWORK_OPTIONS = ("width", "levels", "jitter", "refine", "regression")


@dataclass(frozen=True)
class LocalizerSpec:
    """What a localizer keeps of its training data."""

    architecture: dict[str, Any]  # the arguments of `build_network`
    behaviours: list[str]  # in the order of the network's outputs
    decoder: dict[str, Any]  # with untuned thresholds
    steps_s: list[float] = field(default_factory=list)  # the lengths of the training recordings' steps
    made_with: Signature | None = None
    trained_on: dict[str, Any] = field(default_factory=TrainedOn().to_json)
    inputs: dict[str, Any] | None = (
        None  # `ModelInputs`. Without them it reads every channel, and never declines
    )


class Localizer(SizedModule[BehaviourData, LocalizerSpec]):
    """Finds behaviours in a sequence of features. It sizes itself to its `BehaviourData`.

    Validation and test log mAP and step metrics. Validation during training also tunes the thresholds, and
    `predict` gives each batch's final bouts as rows. Fitting a trained one to another study fine-tunes it.

    Args:
        decoding: How outputs become detections and bouts. By default, as in training.
        tious: The t-IoU thresholds that mAP is the mean over.
        kind: The network: `pyramid` is ours, with windowed attention, and `paper` the paper's transformer.
        backbone: Your own network, to which the default heads are added. It is an `nn.Module` class built
            with `channels`, whose `forward(x, mask)` maps (batch, steps, channels) to
            (batch, steps, any width).
        optimizer: `muon` or `adamw`, with warm-up and decay; `sgd`, cut 100-fold on a plateau as in the
            paper; or an optimizer's class, with warm-up and decay.
        scheduler: A learning-rate scheduler's class, in place of the optimizer's default schedule.
        scheduler_interval: How often that scheduler steps.
        lr: The peak learning rate.
        weight_decay: On matrices only.
        width: The pyramid's channels.
        levels: How often the pyramid halves the steps. By default, chosen from the bout lengths.
        jitter: Random gain, shift and noise on training inputs, in standard deviations.
            By default, the more the fewer training events there are.
        refine: Whether a second stage refines each proposal.
        regression: Whether the paper's network has its regression head.
    """

    data_class, spec_class, optimizers_by_name = BehaviourData, LocalizerSpec, ("muon", "adamw", "sgd")
    target = "behaviours"
    network: Network

    def __init__(
        self,
        decoding: Decoding | None = None,
        tious: Sequence[float] = THRESHOLDS,
        *,
        kind: str = "pyramid",
        backbone: Backbone | None = None,
        optimizer: Literal["muon", "adamw", "sgd"] | OptimizerClass = "muon",
        scheduler: SchedulerClass | None = None,
        scheduler_interval: Literal["epoch", "step"] = "epoch",
        lr: float = 6.5e-3,
        weight_decay: float = 0.3,
        width: int = 64,
        levels: int | None = None,
        jitter: float | None = None,
        refine: bool = True,
        regression: bool = True,
    ) -> None:
        super().__init__(backbone, optimizer, scheduler)
        require(lr > 0 and weight_decay >= 0, "model.lr must be above 0, and model.weight_decay 0 or more.")
        require(levels is None or 1 <= levels <= 16, "model.levels takes 1 to 16.")
        require(
            width > 0 and width % ATTENTION_HEADS == 0,
            f"model.width must be a multiple of {ATTENTION_HEADS}.",
        )
        tious = [round(float(tiou), 6) for tiou in tious]
        require(tious and all(0 < tiou <= 1 for tiou in tious), "Each t-IoU must be above 0 and at most 1.")
        backbone, optimizer, scheduler = map(storable, (backbone, optimizer, scheduler))
        self.save_hyperparameters(ignore=["decoding"])
        self.check_hyperparameters(Localizer.__init__)
        self.decoding, self.tious = decoding, tuple(tious)
        self._fixed_typical_steps: float | None = None
        self._sized_to: BehaviourData | None = None  # until that fit ends

    @classmethod
    def unused_options(cls, options: Mapping[str, Any]) -> dict[str, str]:
        kind, backbone = options["kind"], options["backbone"]
        named = inspect.signature(network_class(kind, backbone)).parameters
        reason = "model.backbone replaces our network" if backbone else f"model.kind is {kind}"
        unused = {name: reason for name in NETWORK_OPTIONS if name not in named}
        if backbone:
            unused["kind"] = reason
        if options["optimizer"] == "sgd":
            unused["weight_decay"] = "the paper's sgd has none"
        return super().unused_options(options) | unused

    @property
    def thresholds(self) -> Tensor:
        """Each behaviour's threshold for final bouts."""
        return self.tuned.get_buffer("thresholds")

    @property
    def decoder(self) -> BoutDecoder:
        """Turns this module's outputs into detections and final bouts."""
        stored = BoutDecoder.from_json(self.spec.decoder)
        decoding = self.decoding or stored.decoding
        tuned = zip(self.spec.behaviours, self.thresholds.tolist(), strict=True)
        thresholds = {label: decoding.threshold or round(value, 6) for label, value in tuned}
        return replace(stored, decoding=decoding, thresholds=thresholds)

    @property
    def inputs(self) -> ModelInputs | None:
        """Which streams it reads, and what it needs to code each behaviour."""
        return ModelInputs.from_json(self.spec.inputs) if self.spec.inputs else None

    def size_to(self, data: BehaviourData) -> None:
        if self._sized_to is data and self._spec:  # a run does this before Lightning's `setup`
            return
        parent, self._sized_to = self._spec, data
        if parent:
            self.adapt(data, "fit")
        untuned = untuned_decoder(
            data.study,
            data.subsets["train"],
            self.decoding or (self.decoder.decoding if parent else Decoding()),
        )
        inputs = self._inputs_for(data, untuned)
        data.draw_on(inputs or ModelInputs([]))
        train = data.training_set
        median, longest = np.percentile(train.bout_steps, [50, 95]).tolist()
        self.typical_steps = self._fixed_typical_steps or median
        people = data.subsets["train"] + data.subsets.get("val", [])
        trained_on = TrainedOn.of(people, contents(people), data.study.simulated)
        if parent:
            trained_on |= TrainedOn.from_json(parent.trained_on)
        architecture = (
            parent.architecture
            if parent
            else self._architecture(train.channels, longest, train.default_jitter)
        )
        if inputs and not self._fixed_typical_steps:
            architecture = {key: one for key, one in architecture.items() if key != "cant_tell"}
            architecture |= {"channels": train.channels} | (
                {"cant_tell": True} if train.has_unclear_time else {}
            )
        spec = LocalizerSpec(
            architecture | {"behaviours": len(data.behaviours)},
            data.behaviours,
            untuned.limited_to(data.behaviours).to_json(),
            sorted({item.stored.grid.step_s for item in people}),
            data.made_with,
            trained_on.to_json(),
            inputs.to_json() if inputs else None,
        )
        old = self.network if parent else None
        self.restore(spec)
        if parent and old and old is not self.network:
            copy_weights(old, parent.behaviours, self.network, spec.behaviours)
        elif not parent and not (inputs and inputs.streams):  # chosen streams are standardized already
            self.network.standardize(train.statistics)
        self.adapt(data, "fit")
        if not self.network.learns_backwards:
            data.reverse = 0

    def continue_from(self, other: "Localizer") -> Self:
        """Take `other`'s weights and the scale of its loss, to train on with more people."""
        self.load_state_dict(other.state_dict())
        self._fixed_typical_steps = other.typical_steps
        return self

    def restore(self, spec: LocalizerSpec) -> None:
        old, self._spec = self._spec, spec
        if old and (old.architecture, old.behaviours) == (spec.architecture, spec.behaviours):
            return
        own = {"backbone": self._classes["backbone"]} if callable(self._classes["backbone"]) else {}
        self.network = build_network(**spec.architecture | own).to(self.device).train(self.training)
        untuned = [spec.decoder["thresholds"][label] for label in spec.behaviours]
        self.tuned = torch.nn.Module()  # a child, since a state dict's own buffers load before its spec
        self.tuned.register_buffer("thresholds", torch.tensor(untuned, device=self.device))

    def adapt(self, data: BehaviourData, stage: str) -> None:
        spec = self.spec
        require_same_signature(data.made_with, spec.made_with, str(data.root))
        if spec.steps_s:
            data.use_step(spec.steps_s[0])
        data.use_inputs(self.inputs or ModelInputs([]))
        for item in data.recordings.values():
            require_like_training(item.name, data.view(item), spec.architecture["channels"], spec.steps_s)
        if stage == "test" and not data.split_is_given:
            tested = data.test_recordings
            known = TrainedOn.from_json(spec.trained_on)
            data.subsets["test"] = known.others(tested, contents(tested))

    def forward(self, features: Tensor, mask: Tensor | None = None) -> Heads:
        """Each step's logits and proposals, from (batch, steps, channels). `mask` is false for padding."""
        return self.network(
            features, torch.ones_like(features[..., 0], dtype=torch.bool) if mask is None else mask
        )

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        heads = self.network(batch.features, batch.mask, batch.backwards)
        if self.network.loss == "focal":
            loss = focal_and_squared_error(heads, batch)
        else:
            loss = overlap_and_quality(heads, batch, self.typical_steps)
        self.log(
            "train/loss", loss, on_step=False, on_epoch=True, prog_bar=True, sync_dist=True, batch_size=1
        )
        return loss

    def validation_step(self, batch: Batch, batch_idx: int) -> dict[str, StepOutputs]:
        return self._step_outputs(batch)

    def test_step(self, batch: Batch, batch_idx: int) -> dict[str, StepOutputs]:
        return self._step_outputs(batch)

    def predict_step(self, batch: Batch, batch_idx: int) -> list[dict[str, Any]]:
        """The batch's final bouts, as the rows that `dyadscope.predict` gives."""
        decoder, recordings = self.decoder, self.data.recordings
        return [
            row
            for name, outputs in self._step_outputs(batch).items()
            for row in bout_rows(name, decoder.predict(outputs), recordings[name].offset)
        ]

    def configure_callbacks(self) -> list[Callback]:
        given = any(isinstance(one, CollectOutputs) for one in self.trainer.callbacks)  # type: ignore[attr-defined]
        return [] if given else [LocalizationMetrics()]

    def default_optimizer(self) -> torch.optim.Optimizer:
        if self.hparams["optimizer"] == "sgd":
            return torch.optim.SGD(self.parameters(), self.hparams["lr"])
        layers = self.network.hidden_layers() if self.hparams["optimizer"] == "muon" else []
        kinds = (torch.nn.Linear, torch.nn.Conv1d, torch.nn.Conv2d)
        hidden = {one.weight for layer in layers for one in layer.modules() if isinstance(one, kinds)}
        return MuonAdamW(
            [one for one in self.parameters() if one in hidden],
            [one for one in self.parameters() if one not in hidden],
            self.hparams["lr"],
            self.hparams["weight_decay"],
        )

    def default_scheduler(self, optimizer: torch.optim.Optimizer) -> dict[str, Any]:
        if self.hparams["optimizer"] == "sgd":
            plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.01, patience=4)
            return {"scheduler": plateau, "monitor": "train/loss"}
        return self.schedule_by_step(
            optimizer, lambda step, total: min((step + 1) / (0.05 * total), 1, (1 - step / total) / 0.7)
        )

    def on_fit_start(self) -> None:
        usable = ("32-true", "bf16-mixed", "16-mixed")
        require(self.trainer.precision in usable, f"trainer.precision must be one of {', '.join(usable)}.")
        self._threads = torch.get_num_threads()
        if self.network.cpu_threads and self.device.type == "cpu" and "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(self.network.cpu_threads)

    def on_fit_end(self) -> None:
        torch.set_num_threads(self._threads)
        self._sized_to = None

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Read a run's checkpoint that has its sizes among its hyperparameters, and no behaviours' names."""
        if self._spec is None and EXTRA_STATE not in checkpoint["state_dict"]:
            sizes = checkpoint["hyper_parameters"]
            labels = [f"behaviour{number + 1}" for number in range(sizes["behaviours"])]
            architecture = self._architecture(sizes["channels"], sizes["longest_steps"], jitter=0.15)
            decoder = BoutDecoder(Decoding(), dict.fromkeys(labels, DEFAULT_THRESHOLD))
            self.restore(LocalizerSpec(architecture | {"behaviours": len(labels)}, labels, decoder.to_json()))
        elif self._spec and EXTRA_STATE not in checkpoint["state_dict"]:  # such a model never declines
            self._take_inputs({})
        super().on_load_checkpoint(checkpoint)

    def load_finished(self, checkpoint: Path) -> None:
        self._take_inputs(load_spec(checkpoint))
        super().load_finished(checkpoint)

    def _take_inputs(self, stored: dict[str, Any]) -> None:
        """Read the inputs that a stored spec names, into the network that it names."""
        plain = {key: one for key, one in self.spec.architecture.items() if key != "cant_tell"}
        self.restore(
            replace(self.spec, architecture=stored.get("architecture", plain), inputs=stored.get("inputs"))
        )

    def _step_outputs(self, batch: Batch) -> dict[str, StepOutputs]:
        recordings = [self.data.recordings[name] for name in batch.names]
        clocks = [(item.stored.grid, item.duration) for item in recordings]
        run = partial(step_outputs, self.network, behaviours=self.spec.behaviours)
        if self.spec.architecture.get("backbone"):  # which may ignore the mask, so it sees no padding
            rows = zip(batch.features, batch.mask, clocks, strict=True)
            outputs = [run(x[None, real], real[None, real], clocks=[clock])[0] for x, real, clock in rows]
        else:
            outputs = run(batch.features, batch.mask, clocks=clocks)
        if self.spec.inputs:
            outputs = [
                self.data.view(item).declining(own) for item, own in zip(recordings, outputs, strict=True)
            ]
        return dict(zip(batch.names, outputs, strict=True))

    def _inputs_for(self, data: BehaviourData, decoder: BoutDecoder) -> ModelInputs | None:
        """Choose the inputs on the training people. A trained module keeps its own if they serve."""
        train, architecture = data.subsets["train"], self._spec.architecture if self._spec else self.hparams
        own = self.inputs if self._spec else None
        if self._fixed_typical_steps:  # the same fit, with more people
            return own and with_novelty(own if own.inherited else refitted(own, train), train)
        if not network_class(architecture["kind"], architecture.get("backbone")).declines:
            require_same_blocks(list(data.recordings.values()))
            return None
        if own and own.serves(train, data.behaviours):
            return with_novelty(replace(own, inherited=True), train)
        return choose_inputs(train, data.behaviours, decoder.exclusive_with)

    def _architecture(self, channels: int, longest_steps: float, jitter: float) -> dict[str, Any]:
        options = self.hparams
        sizes = {name: options[name] for name in ("backbone", *NETWORK_OPTIONS)}
        sizes["jitter"] = jitter if sizes["jitter"] is None else sizes["jitter"]
        sizes["levels"] = sizes["levels"] or int(np.clip(np.ceil(np.log2(max(longest_steps, 1))) - 2, 3, 9))
        named = inspect.signature(network_class(options["kind"], options["backbone"])).parameters
        return {"kind": options["kind"], "channels": channels} | {
            k: v for k, v in sizes.items() if k in named
        }
