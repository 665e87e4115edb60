"""Tables 2, 3 and 4 of the localization paper, beside our default. Implements `PaperTables`."""

from collections.abc import Mapping, Sequence
from typing import Any

from experiments.paper_tables import GridRun, PaperTable, Spread
from experiments.scores import StoredEstimates
from experiments.tal.scores import StoredTest, stored_test

# The paper's columns.
_BY_STEP = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "f1": "F1",
    "macro_f1": "macro F1",
    "accuracy": "accuracy",
    "majority": "majority rule",
}


def options_for(point: Mapping[str, Any]) -> list[str]:
    return []


def tables(runs: Sequence[GridRun]) -> tuple[list[PaperTable], list[str]]:
    tests: dict[str, list[StoredTest]] = {}
    for point, run in runs:
        tests.setdefault(point["preset"], []).append(stored_test(run))
    spread = f"Mean ± SD over {len(tests['default'])} seeds, on the same test people."
    labels = list(tests["default"][0].steps)

    def by_step(name: str, caption: str, preset: str) -> PaperTable:
        rows = {
            (label, model): [
                Spread.of([one.steps[label][key]["value"] for one in tests[model]]) for key in _BY_STEP
            ]
            for label in labels
            for model in (preset, "default")
        }
        caption += f" Each model is judged on its own steps. {spread}"
        return PaperTable(name, caption, list(_BY_STEP.values()), rows, "behaviour")

    tious = list(tests["default"][0].mAP)

    def precision(seeds: Sequence[StoredEstimates | None]) -> list[Spread]:
        return [Spread.of([one[key]["value"] for one in seeds if one]) for key in tious]

    rows = {
        (label, model): precision([one.AP.get(label) for one in tests[model]])
        for label in labels
        for model in ("paper", "default")
    }
    rows |= {("(all behaviours)", model): precision([one.mAP for one in own]) for model, own in tests.items()}
    rows["(all behaviours)", "features ignored"] = precision([tests["default"][0].blind.mAP])
    return [
        by_step("Table 2", "By step, with the classification loss alone.", "paper_classifier"),
        by_step("Table 3", "By step, with the combined loss.", "paper"),
        PaperTable("Table 4", f"Average precision at each t-IoU. {spread}", tious, rows, "behaviour"),
    ], []
