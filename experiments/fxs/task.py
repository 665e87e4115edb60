"""The gaze classification task."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dyadscope.errors import Problems, require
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


class GazeTask(Task):
    name, kind = "fxs", "gaze"
    study_files = ("participants.csv",)

    def simulate(self, folder: Path, seed: int, signal: bool, **sizes: Any) -> None:
        from dyadscope.gaze.simulation import simulate

        simulate(folder, seed=seed, signal=signal, **sizes)

    def check(self, study: Path, problems: Problems) -> "Sequence[str | ReportTable]":
        from dyadscope.gaze.checking import check

        return check(study, problems)

    def describe(
        self, study: Path, out: Path, frames: int, cache: Path | None, problems: Problems
    ) -> "Sequence[str | ReportTable]":
        from dyadscope.gaze.evaluation.quality import by_group
        from dyadscope.gaze.report.description_folder import describe, warnings_of

        found = describe(study, out, frames, cache)
        pictures = [f"Alignment pictures: {out / 'alignment'}"] * any(out.glob("alignment/*.jpg"))
        return [*(f"{warning}\n" for warning in warnings_of(found)), by_group(found), *pictures]

    def extract(
        self,
        study: Path,
        cache: Path,
        settings: "ExtractSettings",
        shard: slice,
        devices: Sequence[str] | None,
    ) -> None:
        from dyadscope.gaze.loading import load_study

        require(shard == slice(0, None, 1), "--shard is for behaviour studies and loose videos.")
        load_study(study, cache=cache)

    def options(self) -> "Options":
        from experiments.fxs.train import OPTIONS

        return OPTIONS

    def plan(self, config: "Config") -> "Plan":
        from experiments.fxs.train import plan

        return plan(config)

    def predict(self, run: Run, inputs: Sequence[Path], cache: Path | None) -> list[dict[str, Any]]:
        from experiments.fxs.predict import predict

        return predict(run, inputs, cache)

    def write_predictions(
        self, run: Run, inputs: Sequence[Path], out: Path, cache: Path | None, face: str | None = None
    ) -> "ReportTable":
        from experiments.fxs.predict import write_predictions

        require(not face, "--face is for behaviour runs. In a gaze study, write face in study.yaml.")
        return write_predictions(run, inputs, out, cache)

    def evaluate(self, run: Run, study: Path, cache: Path | None) -> "Results":
        from experiments.fxs.evaluate import evaluate

        return evaluate(run, study, cache)

    def compare(self, a: Run, b: Run, study: Path | None, cache: Path | None) -> "Paired":
        from experiments.fxs.compare import compare

        return compare(a, b, study, cache)

    def export_record(self, run: Run, trained_on: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        from experiments.fxs.records import Record

        record = run.predictor(Record)
        stored = record.model_dump(mode="json", exclude={"trained_on"})
        people = {one.case.name: trained_on for one in record.cases}
        return stored | {"trained_on": people}, [fit.name for one in record.cases for fit in one.fits]

    @property
    def scores(self) -> "TaskScores":
        from experiments.fxs import scores

        return scores

    @property
    def paper_tables(self) -> "PaperTables":
        from experiments.fxs import paper_tables

        return paper_tables
