"""Training a network to tell a window's group."""

import math
from typing import Any, Literal

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from datamodules.gaze import Labelled, Scored
from dyadscope.errors import require
from lightning_modules.distributed import global_mean
from lightning_modules.networks.gaze import AttentionGRU

_WARM_UP = 0.1  # of all steps


class GazeClassifier(LightningModule):
    def __init__(
        self,
        channels: int,
        regions: int,
        network: nn.Module | None = None,
        *,
        hidden: int = 32,
        layers: int = 1,
        transitions: bool = True,
        bfloat16: bool = True,
        optimizer: Literal["adamw", "sgd"] = "adamw",
        lr: float = 0.01,
        momentum: float = 0.9,
        weight_decay: float = 0.01,
        schedule: Literal["cosine", "constant"] = "cosine",
    ) -> None:
        """A GRU with attention.

        Args:
            hidden: Units in each layer.
            layers: Layers in the encoder, and in the decoder.
            transitions: Give the GRU each move from one region to another as an input of its own.
            bfloat16: Use it for layers of 128 units or more, on a CPU that has it in hardware.
            optimizer: The paper uses sgd.
            lr: The highest learning rate.
            momentum: Of sgd, or the first beta of adamw.
            weight_decay: Of the optimizer.
            schedule: Cosine warms up, then decays to zero.
        """
        super().__init__()
        require(min(hidden, layers) >= 1, "--model.hidden and --model.layers start from 1.")
        require(lr > 0 and weight_decay >= 0, "Give --model.lr above 0, and --model.weight_decay from 0.")
        require(0 <= momentum < 1, "Give --model.momentum from 0 to under 1.")
        self.sizes: dict[str, Any] = {
            "hidden": hidden,
            "layers": layers,
            "transitions": transitions,
            "bfloat16": bfloat16,
        }
        self.network = network or AttentionGRU(channels, regions, **self.sizes)
        self.optimizer, self.lr, self.momentum, self.weight_decay = optimizer, lr, momentum, weight_decay
        self.schedule = schedule

    def training_step(self, batch: Labelled) -> Tensor:
        log_odds = self.network(batch.windows, batch.lengths)[0]
        total = cross_entropy(log_odds, batch.labels, batch.weights, reduction="sum")
        loss = global_mean(total, batch.weights.sum())
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return loss

    def validation_step(self, batch: Scored) -> dict[str, Tensor]:
        return {"log_odds": self.network(batch.windows, batch.lengths)[0]}

    def test_step(self, batch: Scored) -> dict[str, Tensor]:
        log_odds, attention = self.network(batch.windows, batch.lengths)
        return {"log_odds": log_odds, "attention": attention.half()}

    def configure_optimizers(self) -> Any:
        optimizer: torch.optim.Optimizer
        if self.optimizer == "sgd":
            optimizer = torch.optim.SGD(
                self.parameters(), self.lr, self.momentum, weight_decay=self.weight_decay
            )
        else:
            betas = self.momentum, 0.999
            optimizer = torch.optim.AdamW(
                self.parameters(), self.lr, betas, weight_decay=self.weight_decay, foreach=True
            )
        if self.schedule == "constant":
            return optimizer
        total = self.trainer.estimated_stepping_batches

        def factor(step: int) -> float:
            return min((step + 1) / (_WARM_UP * total), (1 + math.cos(math.pi * step / total)) / 2)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}
