"""AP and step figures of a localizer, the same on any number of processes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torchmetrics import Metric
from torchmetrics.classification import BinaryStatScores

from dyadscope.behaviour.bouts import Coder
from dyadscope.behaviour.evaluation import judged_steps
from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.outputs import StepOutputs
from dyadscope.behaviour.study import Recording
from dyadscope.metrics.ap import THRESHOLDS, average_precision, match
from dyadscope.metrics.rates import defined_mean, rates
from lightning_modules.distributed import gather_keyed

STEP_FIGURES = ("sensitivity", "specificity", "precision", "f1", "macro_f1", "accuracy")


class DetectionAP(Metric):
    """AP of each behaviour at each t-IoU. Its state is one process's, so update it with gathered results."""

    full_state_update = False

    def __init__(self, behaviours: Sequence[str]) -> None:
        super().__init__(sync_on_compute=False)
        self.behaviours = behaviours
        self.truth: dict[str, Coding] = {}
        self.found: dict[str, Events] = {}

    def update(self, name: str, truth: Coding, found: Events) -> None:
        self.truth[name], self.found[name] = truth, found

    def compute(self) -> torch.Tensor:
        """(behaviours, thresholds), with NaN for a behaviour that the truth lacks."""
        matches, undefined = match(self.truth, self.found), np.full(len(THRESHOLDS), np.nan)
        rows = [
            average_precision(matches[label])[0] if label in matches else undefined
            for label in self.behaviours
        ]
        return torch.from_numpy(np.array(rows))

    def reset(self) -> None:
        super().reset()
        self.truth, self.found = {}, {}


class CollectOutputs(Callback):
    """After validation or a test, `outputs` holds each recording's step outputs once, on every process."""

    def __init__(self, recordings: Sequence[Recording], behaviours: Sequence[str]) -> None:
        self.recordings = {item.name: item for item in recordings}
        self.behaviours = tuple(behaviours)
        self.outputs: dict[str, StepOutputs] = {}
        self._values: dict[str, np.ndarray] = {}

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any
    ) -> None:
        self._values |= outputs["values"]

    def on_test_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        self._values |= outputs["values"]

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.finish(pl_module, "val")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.finish(pl_module, "test")

    def finish(self, module: LightningModule, stage: str) -> None:
        self.outputs = {
            name: StepOutputs(
                self.behaviours, (item := self.recordings[name]).stored.grid, item.duration, values
            )
            for name, values in gather_keyed(self._values).items()
        }
        self._values = {}


class LocalizationMetrics(CollectOutputs):
    """Logs mAP at each t-IoU and its mean, and the step figures as means over behaviours."""

    def __init__(self, recordings: Sequence[Recording], behaviours: Sequence[str], coder: Coder) -> None:
        super().__init__(recordings, behaviours)
        self.coder = coder

    def finish(self, module: LightningModule, stage: str) -> None:
        super().finish(module, stage)
        ap = DetectionAP(self.behaviours)
        # Counts, since torchmetrics' own ratios give 0 where a figure is undefined.
        tables = [BinaryStatScores(sync_on_compute=False, validate_args=False) for _ in self.behaviours]
        for name, outputs in self.outputs.items():
            recording, prediction = self.recordings[name], self.coder.predict(outputs)
            ap.update(name, recording.coding, prediction.detections)
            judged = judged_steps(recording, self.behaviours)
            for table, label, true, coded in zip(tables, self.behaviours, *judged, strict=True):
                if coded.any():
                    table.update(
                        torch.from_numpy(prediction.steps[label][coded]), torch.from_numpy(true[coded])
                    )

        by_threshold = defined_mean(ap.compute().numpy(), axis=0)
        by_step = rates(
            np.array([table.compute()[:4].tolist() if table.update_called else [0] * 4 for table in tables])
        )
        figures = {f"mAP@{tiou}": value for tiou, value in zip(THRESHOLDS, by_threshold, strict=True)}
        figures |= {"mAP": by_threshold.mean()} | {key: defined_mean(by_step[key], 0) for key in STEP_FIGURES}
        module.log_dict({f"{stage}/{key}": float(value) for key, value in figures.items()})
