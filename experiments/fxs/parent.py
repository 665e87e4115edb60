"""The gaze run that fine-tuning starts from."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from dyadscope.gaze.study import Case
from dyadscope.people import TrainedOn
from dyadscope.runs import Run
from experiments.fxs.predictor import Predictor
from experiments.fxs.records import Record
from lightning_modules.classifier import ClassifierSpec, GazeClassifier
from lightning_modules.networks.weights import load_weights


@dataclass(frozen=True)
class Parent:
    run: Run
    record: Record
    trained_on: TrainedOn

    @classmethod
    def of(cls, run: Run) -> Self:
        predictor = Predictor(run)
        return cls(run, predictor.record, predictor.trained_on_any)

    @property
    def network_options(self) -> dict[str, Any]:
        """The options that give its network, by dotted name."""
        return {f"model.{name}": value for name, value in self.record.network.model_dump().items()}

    def start(self, module: GazeClassifier, case: Case) -> GazeClassifier:
        """Give `module` the weights of the first split of that case, or else of the first case."""
        record = self.record
        comparison = max(record.cases, key=lambda one: one.case.name == case.name)
        fit, sizes = comparison.fits[0], (record.window_steps, record.vote_stride)
        facts = asdict(comparison.case), asdict(record.eligibility), self.trained_on.to_json()
        module.restore(ClassifierSpec(record.network.model_dump(), asdict(fit.encoding), *sizes, *facts))
        load_weights(module.network, self.run.checkpoint(fit.name))
        return module
