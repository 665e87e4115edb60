"""What both LightningModules share: sizing to the data, self-contained checkpoints and users' classes."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from lightning import LightningDataModule, LightningModule
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from dyadscope.errors import InputError, require
from dyadscope.io.storage import plain
from dyadscope.people import TrainedOn
from lightning_modules.networks.classes import ClassSpec, factory
from lightning_modules.networks.weights import EXTRA_STATE, PREFIX, decode_spec, encode_spec, load_weights

Backbone = Callable[[int], nn.Module] | ClassSpec
OptimizerClass = Callable[[Iterable[Any]], Optimizer] | ClassSpec
SchedulerClass = Callable[[Optimizer], LRScheduler] | ClassSpec

Data = TypeVar("Data", bound=LightningDataModule)
Spec = TypeVar("Spec")


class SizedModule(LightningModule, Generic[Data, Spec]):
    """A module that builds its network once it has seen its DataModule, or a state dict.

    `spec` is a dataclass of plain values: the network's sizes, and all that the module must remember of its
    training data. It travels in the state dict, so a checkpoint needs no study.
    """

    data_class: ClassVar[type[LightningDataModule]]
    spec_class: ClassVar[type]
    optimizers_by_name: ClassVar[tuple[str, ...]]
    target: ClassVar[str]  # the field of the spec that says what is predicted

    def __init__(self, backbone: Any, optimizer: Any, scheduler: Any) -> None:
        super().__init__()
        self._classes = {"backbone": backbone, "optimizer": optimizer, "scheduler": scheduler}
        self._spec: Spec | None = None
        self._stage: str | None = None

    @property
    def spec(self) -> Spec:
        if self._spec is None:
            raise InputError(
                f"This {type(self).__name__} is untrained. Fit it, or load it from a checkpoint."
            )
        return self._spec

    @property
    def data(self) -> Data:
        """The Trainer's DataModule."""
        data = getattr(self.trainer, "datamodule", None)
        require(isinstance(data, self.data_class), f"Give the Trainer a {self.data_class.__name__}.")
        return data  # type: ignore[return-value]

    @classmethod
    def unused_options(cls, options: Mapping[str, Any]) -> dict[str, str]:
        """The options that have no effect beside the others, each with the reason."""
        unused = {} if options["scheduler"] else {"scheduler_interval": "there is no model.scheduler"}
        if options["optimizer"] not in cls.optimizers_by_name:
            reason = "model.optimizer has its own arguments, such as model.optimizer.lr"
            unused |= {name: reason for name in ("lr", "momentum", "weight_decay") if name in options}
        return unused

    def check_hyperparameters(self, init: Callable[..., None]) -> None:
        """Make them plain values, which any checkpoint can hold, and refuse those with no effect."""
        self.hparams.update(plain(dict(self.hparams)))
        defaults = inspect.signature(init).parameters
        for name, reason in self.unused_options(self.hparams).items():
            require(
                self.hparams[name] == defaults[name].default,
                f"model.{name} would have no effect, as {reason}. Leave it out.",
            )

    def size_to(self, data: Data) -> None:
        """Build the network for `data`. A trained module keeps its weights, and is fine-tuned."""
        raise NotImplementedError

    def adapt(self, data: Data, stage: str) -> None:
        """Make `data` serve what this trained module expects, or refuse it."""
        raise NotImplementedError

    def restore(self, spec: Spec) -> None:
        """Take on `spec`, with a new, untrained network unless the present one has the same sizes."""
        raise NotImplementedError

    def load_finished(self, checkpoint: Path) -> None:
        """Take the result of this same fit from a run's checkpoint."""
        load_weights(self.get_submodule("network"), checkpoint)

    def default_optimizer(self) -> Optimizer:
        raise NotImplementedError

    def default_scheduler(self, optimizer: Optimizer) -> dict[str, Any] | None:
        raise NotImplementedError

    def setup(self, stage: str) -> None:
        self._stage = stage
        if stage == "fit" or (self._spec is None and stage != "predict"):
            self.size_to(self.data)
        elif self._spec is not None:
            self.adapt(self.data, stage)

    def teardown(self, stage: str) -> None:
        self._stage = None

    def on_predict_start(self) -> None:
        _ = self.spec  # refuses an untrained module

    def get_extra_state(self) -> Tensor:
        spec = None if self._spec is None else asdict(self._spec)  # type: ignore[call-overload]
        return encode_spec(spec)

    def set_extra_state(self, state: Tensor) -> None:
        if stored := decode_spec(state):
            if self._stage == "fit" and self._spec:  # resuming, perhaps on other people
                own = asdict(self._spec)  # type: ignore[call-overload]
                require(
                    plain(own[self.target]) == stored[self.target],
                    f"The checkpoint and the data differ in their {self.target}, so training cannot resume. "
                    "To fine-tune it, fit the module that `load_from_checkpoint` gives.",
                )
                people = TrainedOn.from_json(own["trained_on"]) | TrainedOn.from_json(stored["trained_on"])
                stored["trained_on"] = people.to_json()
            self.restore(self.spec_class(**stored))
            if self._stage:  # the Trainer loads its `ckpt_path` after `setup`
                self.adapt(self.data, self._stage)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Complete a checkpoint that holds only the network's weights."""
        if EXTRA_STATE not in checkpoint["state_dict"]:
            require(self._spec, "This checkpoint does not describe its network. Use `predict` on its run.")
            own = {key: value for key, value in self.state_dict().items() if not key.startswith(PREFIX)}
            checkpoint["state_dict"] |= own

    def configure_optimizers(self) -> Any:
        given, scheduler = self._classes["optimizer"], self._classes["scheduler"]
        if given in self.optimizers_by_name:
            optimizer = self.default_optimizer()
        else:
            optimizer = factory(given, Optimizer, "model.optimizer")(self.parameters())
        config = self.default_scheduler(optimizer) if scheduler is None else self._own_scheduler(optimizer)
        return {"optimizer": optimizer} | ({"lr_scheduler": config} if config else {})

    def _own_scheduler(self, optimizer: Optimizer) -> dict[str, Any]:
        interval = self.hparams["scheduler_interval"]
        # Each fit has its own length, which a scheduler such as OneCycleLR needs.
        length = self.trainer.estimated_stepping_batches if interval == "step" else self.trainer.max_epochs
        build = factory(self._classes["scheduler"], LRScheduler, "model.scheduler", total_steps=length)
        config = {"scheduler": build(optimizer), "interval": interval}
        if isinstance(config["scheduler"], ReduceLROnPlateau):
            require(interval == "epoch", "ReduceLROnPlateau needs model.scheduler_interval to be epoch.")
            config["monitor"] = "train/loss"
        return config

    def schedule_by_step(self, optimizer: Optimizer, factor: Callable[[int, float], float]) -> dict[str, Any]:
        """Scale the learning rate by `factor(step, total steps)`."""
        total = self.trainer.estimated_stepping_batches
        require(
            0 < total < math.inf,
            "The learning rate follows the length of training. Give the Trainer max_epochs or max_steps.",
        )
        return {"scheduler": LambdaLR(optimizer, lambda step: factor(step, total)), "interval": "step"}
