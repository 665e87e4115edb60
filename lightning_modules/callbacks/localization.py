"""Average precision and step metrics of a localizer, the same on any number of processes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.pytorch.trainer.states import TrainerFn
from torchmetrics import Metric
from torchmetrics.classification import BinaryStatScores

from dyadscope.behaviour.decoding.calibration import tune_thresholds
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.evaluation.run_metrics import judged_steps
from dyadscope.errors import require
from dyadscope.events import Coding, Events
from dyadscope.metrics.ap import THRESHOLDS, average_precision, match
from dyadscope.metrics.rates import defined_mean, rates
from lightning_modules.distributed import gather_keyed, log_gathered

STEP_METRICS = ("sensitivity", "specificity", "precision", "f1", "macro_f1", "accuracy")


class DetectionAP(Metric):
    """Average precision of each behaviour at each t-IoU. Update it with all processes' recordings."""

    full_state_update, higher_is_better = False, True
    recordings: list[tuple[str, Coding, Events]]

    def __init__(self, behaviours: Sequence[str], tious: Sequence[float] = THRESHOLDS) -> None:
        super().__init__(sync_on_compute=False)
        self.behaviours, self.tious = behaviours, tious
        self.add_state("recordings", default=[])

    def update(self, name: str, truth: Coding, found: Events) -> None:
        self.recordings.append((name, truth, found))

    def compute(self) -> torch.Tensor:
        """(behaviours, t-IoUs), with NaN for a behaviour that the truth lacks."""
        truth = {name: coding for name, coding, _ in self.recordings}
        matches = match(truth, {name: found for name, _, found in self.recordings}, self.tious)
        undefined = np.full(len(self.tious), np.nan)
        rows = [
            average_precision(matches[label])[0] if label in matches else undefined
            for label in self.behaviours
        ]
        return torch.from_numpy(np.array(rows))


class CollectOutputs(Callback):
    """After validation or a test, `outputs` holds each recording's step outputs once, on every process."""

    def __init__(self) -> None:
        self.outputs: dict[str, StepOutputs] = {}
        self._own: dict[str, StepOutputs] = {}

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: Any, outputs: Any, *_: Any, **__: Any
    ) -> None:
        self._own |= outputs

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.finish(pl_module, "val")

    def on_test_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        self.finish(pl_module, "test")

    def finish(self, module: Any, stage: str) -> None:
        self.outputs, self._own = gather_keyed(self._own), {}


class LocalizationMetrics(CollectOutputs):
    """Logs mAP at each t-IoU and its mean, and the step metrics as means over behaviours.

    Args:
        tune: Whether validation during training also sets the module's thresholds, so that each
            checkpoint has those of its own weights.
    """

    def __init__(self, tune: bool = True) -> None:
        super().__init__()
        self.tune = tune

    def finish(self, module: Any, stage: str) -> None:
        super().finish(module, stage)
        recordings = [module.data.recordings[name] for name in self.outputs]
        if self.tune and module.trainer.state.fn == TrainerFn.FITTING and not module.trainer.sanity_checking:
            tuned = tune_thresholds(module.decoder, recordings, self.outputs).thresholds
            module.thresholds.copy_(torch.tensor([tuned[label] for label in module.spec.behaviours]))

        decoder, coded = module.decoder, module.data.study.behaviours
        behaviours = [label for label in module.spec.behaviours if label in coded]
        require(
            behaviours,
            f"{module.data.root} codes none of the model's behaviours: {', '.join(decoder.thresholds)}.",
        )
        ap = DetectionAP(behaviours, module.tious)
        # Counts, since torchmetrics' own ratios give 0 where a metric is undefined.
        tables = [BinaryStatScores(sync_on_compute=False, validate_args=False) for _ in behaviours]
        for item in recordings:
            prediction = decoder.predict(self.outputs[item.name])
            ap.update(item.name, item.coding, prediction.detections)
            for table, label, true, judged in zip(
                tables, behaviours, *judged_steps(item, prediction, behaviours), strict=True
            ):
                if judged.any():
                    table.update(
                        torch.from_numpy(prediction.steps[label][judged]), torch.from_numpy(true[judged])
                    )

        # torchmetrics squeezes the table of one behaviour at one t-IoU.
        by_tiou = defined_mean(np.atleast_2d(ap.compute().numpy()), axis=0)
        by_step = rates(
            np.array([table.compute()[:4].tolist() if table.update_called else [0] * 4 for table in tables])
        )
        metrics = {f"mAP@{tiou}": value for tiou, value in zip(module.tious, by_tiou, strict=True)}
        metrics |= {"mAP": by_tiou.mean()} | {key: defined_mean(by_step[key], 0) for key in STEP_METRICS}
        log_gathered(module, {f"{stage}/{key}": float(value) for key, value in metrics.items()})
