"""A sweep's results: its ranked table, its best config and the test scores to report."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dyadscope.errors import require
from dyadscope.io.outputs import Outputs, was_edited
from dyadscope.io.storage import to_json
from dyadscope.io.tables import csv_text
from dyadscope.io.tables.writing import unguarded
from dyadscope.io.text import read_text
from dyadscope.limits import TABLE_BYTES
from dyadscope.reports.blocks import SIMULATED, ReportTable
from dyadscope.runs import CONFIG
from experiments.sweeps.definition import Sweep
from experiments.sweeps.selection import ranked, select
from experiments.sweeps.trials import Trial

_TABLE, _BEST, _SELECTION, _SUMMARY = _FILES = "results.csv", "best.yaml", "selection.json", "summary.txt"
_REMEDY = "Copy the trials to another folder"


def write_results(sweep: Sweep, trials: Sequence[Trial], folder: Path) -> None:
    """Write and print the results. The ranked table holds no test score."""
    require_replaceable(sweep, trials, folder)
    texts, best_first = _render(sweep, trials), ranked(trials, sweep.metric)
    files = {folder / name: text.encode() for name, text in texts.items()}
    if _BEST in texts:
        _outputs(sweep, folder).write(files)
    elif not (folder / _BEST).exists():  # failures displace no results, and bind the folder to no metric
        Outputs(folder, remedy=_REMEDY).write(files)
    require(best_first, f"No trial finished. {trials[0].folder}: {trials[0].error}")
    require(
        _BEST in texts,
        f"{sweep.metric} is undefined in every trial, so none is best. "
        "Choose another, or add validation people.",
    )
    print(f"{texts[_SUMMARY]}Best trial: {best_first[0].folder}\nBest config: {folder / _BEST}")


def require_replaceable(sweep: Sweep, trials: Sequence[Trial], folder: Path) -> None:
    """Refuse a folder whose results were edited, or rank by another metric."""
    paths = [folder / name for name in _FILES]
    if unrecorded := [path for path in paths if path.is_file() and was_edited(path) is None]:
        # A file with no record is ours if the trials that it lists give it again.
        texts = _render(sweep, _as_listed(trials, folder / _TABLE))
        ours = {path: texts[path.name].encode() for path in unrecorded if path.name in texts}
        Outputs(folder).write({path: one for path, one in ours.items() if path.read_bytes() == one})
    _outputs(sweep, folder).require_replaceable(paths)


def _outputs(sweep: Sweep, folder: Path) -> Outputs:
    return Outputs(folder, [sweep.metric], _REMEDY)


def _as_listed(trials: Sequence[Trial], table: Path) -> Sequence[Trial]:
    """The trials as they stood when the table was written. More may have ended since."""
    rows = csv.DictReader(io.StringIO(read_text(table, TABLE_BYTES), newline="")) if table.is_file() else ()
    errors = {row.get("trial"): unguarded(row.get("error") or "") for row in rows}
    return [
        replace(one, error=errors[one.folder.name]) for one in trials if one.folder.name in errors
    ] or trials


def _render(sweep: Sweep, trials: Sequence[Trial]) -> dict[str, str]:
    """Each file's text, by name. Where no trial is best there is only the table."""
    metric, best_first = sweep.metric, ranked(trials, sweep.metric)
    simulated = any(trial.run.metrics["simulated"] for trial in best_first)
    columns = ["rank", "trial", "status", metric]
    rows: dict[Trial, list[Any]] = {
        one: [rank, one.folder.name, "finished", one.scores[metric]] for rank, one in enumerate(best_first, 1)
    }
    rows |= {one: [None, one.folder.name, "failed", None] for one in trials if not one.finished}
    full = [
        [*row, *_values(one, sweep.parameters), one.seconds, simulated, one.error]
        for one, row in rows.items()
    ]
    table = csv_text([*columns, *sweep.parameters, "seconds", "simulated", "error"], full)
    if not best_first or math.isnan(best_first[0].scores[metric]):
        return {_TABLE: table}

    record, tables = select(trials, metric, simulated)
    shown = [[*row, *_values(one, sweep.varied, ".3g")] for one, row in rows.items()]
    ranking = ReportTable("Trials, ranked on validation people.", [*columns, *sweep.varied], shown)
    verdict = "There is no test score without selection bias. " * (record["test"] is None)
    parts = [*[f"{SIMULATED}\n"] * simulated, ranking, f"{verdict}{record['explanation']}\n", *tables]
    return {
        _TABLE: table,
        _BEST: read_text(best_first[0].folder / CONFIG),
        _SELECTION: to_json(record),
        _SUMMARY: "".join(f"{part}\n" for part in parts),
    }


def _values(trial: Trial, names: Iterable[str], digits: str = "") -> list[str]:
    return [
        format(one, digits) if isinstance(one, float) else one if isinstance(one, str) else json.dumps(one)
        for one in map(trial.values.get, names)
    ]
