"""The behaviour localization task."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dyadscope.errors import Problems
from dyadscope.runs import Run
from experiments.task import Task

if TYPE_CHECKING:
    from dyadscope.features.settings import ExtractSettings
    from dyadscope.reports.blocks import ReportTable
    from experiments.config import Config, Options
    from experiments.paper_tables import PaperTables
    from experiments.results import Paired, Results
    from experiments.scores import TaskScores
    from experiments.training import Plan


class BehaviourTask(Task):
    name, kind = "tal", "behaviour"
    study_files = ("annotations.json", "recordings.csv")

    def simulate(self, folder: Path, seed: int, signal: bool, **sizes: Any) -> None:
        from dyadscope.behaviour.simulation import simulate

        simulate(folder, seed=seed, signal=signal, **sizes)

    def check(self, study: Path, problems: Problems) -> "Sequence[str | ReportTable]":
        from dyadscope.behaviour.checking import check

        return check(study, problems)

    def describe(
        self, study: Path, out: Path, frames: int, cache: Path | None, problems: Problems
    ) -> "Sequence[str | ReportTable]":
        from dyadscope.behaviour.report.description_folder import write_description

        return write_description(study, out, frames, cache, problems)

    def extract(
        self,
        study: Path,
        cache: Path,
        settings: "ExtractSettings",
        shard: slice,
        devices: Sequence[str] | None,
    ) -> None:
        from dyadscope.behaviour.preparation import fill_cache

        fill_cache(study, cache, settings, shard, devices)

    def options(self) -> "Options":
        from experiments.tal.train import OPTIONS

        return OPTIONS

    def plan(self, config: "Config") -> "Plan":
        from experiments.tal.train import plan

        return plan(config)

    def predict(self, run: Run, inputs: Sequence[Path], cache: Path | None) -> list[dict[str, Any]]:
        from experiments.tal.predict import predict

        return predict(run, inputs, cache)

    def write_predictions(
        self, run: Run, inputs: Sequence[Path], out: Path, cache: Path | None, face: str | None = None
    ) -> None:
        from experiments.tal.predict import write_predictions

        write_predictions(run, inputs, out, cache, face)

    def evaluate(self, run: Run, study: Path, cache: Path | None) -> "Results":
        from experiments.tal.evaluate import evaluate

        return evaluate(run, study, cache)

    def compare(self, a: Run, b: Run, study: Path | None, cache: Path | None) -> "Paired":
        from experiments.tal.compare import compare

        return compare(a, b, study, cache)

    def export_record(self, run: Run, trained_on: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        from experiments.tal.records import Record

        record = run.predictor(Record)
        stored = record.model_dump(mode="json", by_alias=True, exclude={"trained_on"})
        return stored | {"trained_on": trained_on}, [model.name for model in record.models]

    @property
    def scores(self) -> "TaskScores":
        from experiments.tal import scores

        return scores

    @property
    def paper_tables(self) -> "PaperTables":
        from experiments.tal import paper_tables

        return paper_tables
