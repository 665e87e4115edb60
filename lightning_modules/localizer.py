"""Trains a localizer."""

import inspect
import os
from typing import Any, Literal, Self

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor

from datamodules.behaviour import BehaviourData
from datamodules.behaviour_batches import Batch
from dyadscope.errors import require
from lightning_modules.localization_losses import focal_and_squared_error, overlap_and_quality
from lightning_modules.networks.localizers import build_network, network_class, step_values
from lightning_modules.networks.pyramid import ATTENTION_HEADS
from lightning_modules.optimizer import MuonAdamW


class Localizer(LightningModule):
    """Finds behaviours in a sequence of features.

    Args:
        kind: The network: `pyramid` is ours, with windowed attention, and `paper` the paper's transformer.
        optimizer: Muon or AdamW, with warm-up and decay, or the paper's SGD, cut 100-fold on a plateau.
        lr: The learning rate at its highest.
        weight_decay: On matrices only. The paper's SGD has none.
        width: The pyramid's channels.
        levels: How often the pyramid halves the steps. Null follows from the study's bout lengths.
        jitter: Random gain, shift and noise on the pyramid's training inputs, in standard deviations.
            Null follows from the number of channels for each training event.
        refine: Whether the pyramid takes a second look at each proposal.
        regression: Whether the paper's network has its regression head.
    """

    def __init__(
        self,
        channels: int,
        behaviours: int,
        typical_steps: float,
        longest_steps: float,
        events: int,
        *,
        kind: str = "pyramid",
        optimizer: Literal["muon", "adamw", "sgd"] = "muon",
        lr: float = 6.5e-3,
        weight_decay: float = 0.3,
        width: int = 64,
        levels: int | None = None,
        jitter: float | None = None,
        refine: bool = True,
        regression: bool = True,
    ) -> None:
        super().__init__()
        require(
            lr > 0 and weight_decay >= 0, "--model.lr must be above 0, and --model.weight_decay 0 or more."
        )
        require(levels is None or 1 <= levels <= 16, "--model.levels takes 1 to 16.")
        require(
            width > 0 and width % ATTENTION_HEADS == 0,
            f"--model.width must be a multiple of {ATTENTION_HEADS}.",
        )
        self.save_hyperparameters(logger=False)
        if jitter is None:  # it guards against too few events, and only blurs where there are plenty
            jitter = min(0.15, 0.3 * (channels / events) ** 0.5)
        sizes = {
            "channels": channels,
            "behaviours": behaviours,
            "width": width,
            "levels": levels or int(np.clip(np.ceil(np.log2(max(longest_steps, 1))) - 2, 3, 9)),
            "jitter": jitter,
            "refine": refine,
            "regression": regression,
        }
        named = inspect.signature(network_class(kind)).parameters
        require(regression or "regression" in named, f"--model.kind={kind} always has a regression head.")
        self.architecture: dict[str, Any] = {"kind": kind} | {k: v for k, v in sizes.items() if k in named}
        self.network = build_network(**self.architecture)

    @classmethod
    def for_data(cls, data: BehaviourData, **options: Any) -> Self:
        """Untrained, sized to the study's bouts and standardized on its training people."""
        typical, longest = np.percentile(data.bout_steps, [50, 95]).tolist()
        module = cls(data.channels, len(data.behaviours), typical, longest, len(data.bout_steps), **options)
        module.network.standardize(data.statistics)
        return module

    def on_fit_start(self) -> None:
        usable = ("32-true", "bf16-mixed", "16-mixed")
        require(self.trainer.precision in usable, f"--trainer.precision must be one of {', '.join(usable)}.")
        self._threads = torch.get_num_threads()
        if self.network.cpu_threads and self.device.type == "cpu" and "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(self.network.cpu_threads)

    def on_fit_end(self) -> None:
        torch.set_num_threads(self._threads)

    def training_step(self, batch: Batch, index: int) -> Tensor:
        heads = self.network(batch.features, batch.mask, batch.backwards)
        if heads.marks.shape[-1] == 1:  # presence alone, with no starts or ends
            loss = focal_and_squared_error(heads, batch)
        else:
            loss = overlap_and_quality(heads, batch, self.hparams["typical_steps"])
        self.log("train/loss", loss, on_step=False, on_epoch=True, sync_dist=True, batch_size=1)
        return loss

    def predict_step(self, batch: Batch, index: int) -> dict[str, np.ndarray]:
        return dict(zip(batch.names, step_values(self.network, batch.features, batch.mask), strict=True))

    def validation_step(self, batch: Batch, index: int) -> dict[str, Any]:
        return {"values": self.predict_step(batch, index)}

    def test_step(self, batch: Batch, index: int) -> dict[str, Any]:
        return self.validation_step(batch, index)

    def configure_optimizers(self) -> Any:
        if self.hparams["optimizer"] == "sgd":
            sgd = torch.optim.SGD(self.parameters(), self.hparams["lr"])
            plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(sgd, factor=0.01, patience=4)
            return [sgd], [{"scheduler": plateau, "monitor": "train/loss"}]
        inner = ("network.core.", "network.refine.") if self.hparams["optimizer"] == "muon" else ()
        named = dict(self.named_parameters())
        hidden = [
            named.pop(name)
            for name in list(named)
            if name.startswith(inner) and name.endswith("weight") and named[name].ndim > 1
        ]
        optimizer = MuonAdamW(hidden, list(named.values()), self.hparams["lr"], self.hparams["weight_decay"])
        total = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (0.05 * total), 1, (1 - step / total) / 0.7)
        )
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]
