"""Tables 2, 3 and 4 of the localization paper, beside our default."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dyadscope.behaviour.loading import load_study
from experiments.sweeps.trials import Trial
from experiments.tables.writing import PaperTable, Spread
from experiments.tal.protocol import Protocol

_BY_STEP = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "f1": "F1",
    "macro_f1": "macro F1",
    "accuracy": "accuracy",
    "majority": "majority rule",
}


def options_for(trial: Trial) -> list[str]:
    return []


def parts(study: Path, cache: Path | None) -> int:
    return len(load_study(study).behaviours)


def work(settings: Mapping[str, Any], behaviours: int) -> tuple[float, float]:
    """How many whole fits a trial makes, and the seconds that it spends on anything else."""
    protocol = Protocol(**settings["protocol"])
    models = (protocol.folds or 1) * protocol.members * (behaviours if protocol.per_behaviour else 1)
    return models * (1 + protocol.refit), 3 + 0.5 * models


def tables(trials: Sequence[Trial]) -> tuple[list[PaperTable], list[str]]:
    tests: dict[str, list[dict[str, Any]]] = {}
    for trial in trials:
        tests.setdefault(trial.values["preset"], []).append(trial.run.metrics["test"])
    spread = f"Mean ± SD over {len(tests['default'])} seeds, on the same test people."
    labels = list(tests["default"][0]["steps"])

    def by_step(name: str, caption: str, preset: str) -> PaperTable:
        rows = {
            (label, model): [
                Spread.of([one["steps"][label][key]["value"] for one in tests[model]]) for key in _BY_STEP
            ]
            for label in labels
            for model in (preset, "default")
        }
        caption += f" Each model is judged on its own steps. {spread}"
        return PaperTable(name, caption, list(_BY_STEP.values()), rows, "behaviour")

    overlaps = list(tests["default"][0]["mAP"])

    def precision(figures: Sequence[Mapping[str, Any] | None]) -> list[Spread]:
        return [Spread.of([one[key]["value"] for one in figures if one]) for key in overlaps]

    rows = {
        (label, model): precision([one["AP"].get(label) for one in tests[model]])
        for label in labels
        for model in ("paper", "default")
    }
    rows |= {
        ("(all behaviours)", model): precision([one["mAP"] for one in own]) for model, own in tests.items()
    }
    rows["(all behaviours)", "features ignored"] = precision([tests["default"][0]["blind"]["mAP"]])
    return [
        by_step("Table 2", "By step, with the classification loss alone.", "paper_classifier"),
        by_step("Table 3", "By step, with the combined loss.", "paper"),
        PaperTable("Table 4", f"Average precision at each t-IoU. {spread}", overlaps, rows, "behaviour"),
    ], []
