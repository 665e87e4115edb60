"""The LightningModule that predicts a participant's group from their gaze."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import torch
from lightning import Callback
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from datamodules.gaze import EvaluationBatch, GazeData, PredictionBatch, TrainingBatch
from dyadscope.errors import require
from dyadscope.gaze.evaluation.eligibility import Eligibility
from dyadscope.gaze.evaluation.verdicts import objection, verdict_row
from dyadscope.gaze.evaluation.voting import Vote, sigmoid, vote
from dyadscope.gaze.preprocessing.encoding import Encoding
from dyadscope.gaze.study import Case, gaze_contents
from dyadscope.people import TrainedOn
from lightning_modules.base import Backbone, OptimizerClass, SchedulerClass, SizedModule
from lightning_modules.callbacks.participants import ParticipantMetrics
from lightning_modules.distributed import global_mean
from lightning_modules.networks.classes import storable
from lightning_modules.networks.gaze import build_classifier

_WARM_UP = 0.1  # of all steps
GRU_OPTIONS = ("hidden", "layers", "transitions", "bfloat16")


@dataclass(frozen=True)
class ClassifierSpec:
    """What a gaze classifier keeps of its training data."""

    architecture: dict[str, Any]  # the options of `build_classifier`
    encoding: dict[str, Any]
    window_steps: int
    vote_stride: int
    case: dict[str, Any]
    eligibility: dict[str, Any]
    trained_on: dict[str, Any]


class GazeClassifier(SizedModule[GazeData, ClassifierSpec]):
    """A GRU with attention that classifies windows of gaze. It sizes itself to its `GazeData`.

    Validation and test log metrics over participants, from the votes of their windows. Validation during
    training also calibrates the vote, and `predict` gives a row with each participant's probability.
    Fitting a trained one to another study fine-tunes it.

    Args:
        vote: How windows decide: by their mean log-odds, or by the paper's majority.
        kind: The network: `gru`, or `cnn` for the paper's baseline.
        backbone: Your own network, to which attention pooling and a head are added. It is an `nn.Module`
            class built with `channels`, whose `forward(x, mask)` maps (batch, steps, channels) to
            (batch, steps, any width).
        hidden: Units in each layer.
        layers: Layers in the encoder, and in the decoder.
        transitions: Give the GRU each move from one region to another as an input of its own.
        bfloat16: Use it for layers of 128 units or more, on a CPU that has it in hardware.
        optimizer: `adamw`, the paper's `sgd`, or an optimizer's class.
        scheduler: A learning-rate scheduler's class, in place of `schedule`.
        scheduler_interval: How often that scheduler steps.
        lr: The peak learning rate.
        momentum: Of sgd, or the first beta of adamw.
        weight_decay: Of the optimizer.
        schedule: Cosine warms up, then decays to zero.
    """

    data_class, spec_class, optimizers_by_name = GazeData, ClassifierSpec, ("adamw", "sgd")
    network: nn.Module
    slope: Tensor  # turns a participant's vote into log-odds

    target = "case"

    def __init__(
        self,
        vote: Vote = "mean",
        kind: Literal["gru", "cnn"] = "gru",
        *,
        backbone: Backbone | None = None,
        hidden: int = 32,
        layers: int = 1,
        transitions: bool = True,
        bfloat16: bool = True,
        optimizer: Literal["adamw", "sgd"] | OptimizerClass = "adamw",
        scheduler: SchedulerClass | None = None,
        scheduler_interval: Literal["epoch", "step"] = "epoch",
        lr: float = 0.01,
        momentum: float = 0.9,
        weight_decay: float = 0.01,
        schedule: Literal["cosine", "constant"] = "cosine",
    ) -> None:
        super().__init__(backbone, optimizer, scheduler)
        require(min(hidden, layers) >= 1, "model.hidden and model.layers start from 1.")
        require(lr > 0 and weight_decay >= 0, "Give model.lr above 0, and model.weight_decay from 0.")
        require(0 <= momentum < 1, "Give model.momentum from 0 to under 1.")
        backbone, optimizer, scheduler = map(storable, (backbone, optimizer, scheduler))
        self.save_hyperparameters()
        self.check_hyperparameters(GazeClassifier.__init__)
        self.register_buffer("slope", torch.ones(()))

    @classmethod
    def unused_options(cls, options: Mapping[str, Any]) -> dict[str, str]:
        unused = super().unused_options(options)
        if options["backbone"]:
            unused |= {
                name: "model.backbone replaces our network"
                for name in ("kind", *GRU_OPTIONS)
                if name in options
            }
        elif options.get("kind") == "cnn":
            unused |= dict.fromkeys(GRU_OPTIONS, "model.kind is cnn")
        return unused | ({"schedule": "model.scheduler replaces it"} if options["scheduler"] else {})

    def size_to(self, data: GazeData) -> None:
        parent, people = (
            self._spec,
            [data.study.participants[name] for name in data.split.train + data.split.val],
        )
        trained_on = TrainedOn.of(people, gaze_contents(people), data.study.simulated)
        if parent:
            self.adapt(data, "fit")
            trained_on |= TrainedOn.from_json(parent.trained_on)
        else:
            data.use_encoding(*data.own_encoding)
        eligibility = Eligibility.of_study([person.sequence for person in people], data.encoding.inputs)
        architecture = parent.architecture if parent else self._architecture()
        encoding, case = asdict(data.encoding), asdict(data.case)
        self.restore(
            ClassifierSpec(
                architecture,
                encoding,
                data.width,
                data.vote_stride,
                case,
                asdict(eligibility),
                trained_on.to_json(),
            )
        )

    def restore(self, spec: ClassifierSpec) -> None:
        old, self._spec = self._spec, spec
        sizes = ("architecture", "encoding", "window_steps")
        if old and all(getattr(old, name) == getattr(spec, name) for name in sizes):
            return
        own = {"backbone": self._classes["backbone"]} if callable(self._classes["backbone"]) else {}
        network = build_classifier(Encoding(**spec.encoding), spec.window_steps, **spec.architecture | own)
        self.network = network.to(self.device).train(self.training)

    def adapt(self, data: GazeData, stage: str) -> None:
        spec = self.spec
        data.use_encoding(Encoding(**spec.encoding), spec.window_steps, spec.vote_stride)
        if stage in ("validate", "test"):
            trained, given = ((case["group"], case["control"]) for case in (spec.case, asdict(data.case)))
            require(
                trained == given,
                f"This model compares {' with '.join(trained)}, and the data {' with '.join(given)}. "
                "Give the DataModule that `case`.",
            )
        if stage == "test" and not data.split_is_given:
            tested = [data.study.participants[name] for name in data.test_people]
            unseen = TrainedOn.from_json(spec.trained_on).others(tested, gaze_contents(tested))
            data.limit_test([person.name for person in unseen])

    def forward(self, windows: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Each window's log-odds of the case group, from (batch, steps, channels) padded at the end."""
        whole = torch.full(windows.shape[:1], windows.shape[1], device=windows.device)
        return self.network(windows, whole if lengths is None else lengths)[0]

    def training_step(self, batch: TrainingBatch, batch_idx: int) -> Tensor:
        total = cross_entropy(
            self(batch.windows, batch.lengths), batch.labels, batch.weights, reduction="sum"
        )
        loss = global_mean(total, batch.weights.sum())
        self.log(
            "train/loss", loss, on_step=False, on_epoch=True, prog_bar=True, batch_size=1, sync_dist=True
        )
        return loss

    def validation_step(self, batch: EvaluationBatch, batch_idx: int) -> dict[str, Tensor]:
        return {"log_odds": self(batch.windows, batch.lengths)}

    def test_step(self, batch: EvaluationBatch, batch_idx: int) -> dict[str, Tensor]:
        log_odds, attention = self.network(batch.windows, batch.lengths)
        return {"log_odds": log_odds, "attention": attention.half()}

    def predict_step(self, batch: PredictionBatch, batch_idx: int) -> list[dict[str, Any]]:
        """One participant's probability, as the row that `dyadscope.predict` gives."""
        spec, person, size = self.spec, self.data.to_predict[batch.participant], self.data.vote_batch_size
        case, probability = Case(**spec.case), None
        if not (reason := objection(Eligibility(**spec.eligibility), case, person)):
            log_odds = torch.cat(list(map(self, batch.windows.split(size), batch.lengths.split(size))))
            probability = float(
                sigmoid(float(self.slope) * vote(log_odds.cpu().numpy(), self.hparams["vote"]))
            )
        known = TrainedOn.from_json(spec.trained_on).among([person], gaze_contents([person]))
        return [verdict_row(person.name, case, probability, reason, bool(known))]

    def configure_callbacks(self) -> list[Callback]:
        given = any(isinstance(one, ParticipantMetrics) for one in self.trainer.callbacks)  # type: ignore[attr-defined]
        return [] if given else [ParticipantMetrics()]

    def default_optimizer(self) -> torch.optim.Optimizer:
        lr, momentum, decay = (self.hparams[name] for name in ("lr", "momentum", "weight_decay"))
        if self.hparams["optimizer"] == "sgd":
            return torch.optim.SGD(self.parameters(), lr, momentum, weight_decay=decay)
        return torch.optim.AdamW(self.parameters(), lr, (momentum, 0.999), weight_decay=decay, foreach=True)

    def default_scheduler(self, optimizer: torch.optim.Optimizer) -> dict[str, Any] | None:
        def cosine(step: int, total: float) -> float:
            return min((step + 1) / (_WARM_UP * total), (1 + math.cos(math.pi * step / total)) / 2)

        return self.schedule_by_step(optimizer, cosine) if self.hparams["schedule"] == "cosine" else None

    def _architecture(self) -> dict[str, Any]:
        options = self.hparams
        names = ["backbone"] if options["backbone"] else ["kind"] if options["kind"] == "cnn" else GRU_OPTIONS
        return {name: options[name] for name in names}
