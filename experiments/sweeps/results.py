"""The end of a sweep: its ranked table, its best config and the test figure to report."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dyadscope.errors import InputError, require
from dyadscope.limits import TABLE_BYTES
from dyadscope.outputs import Outputs, was_edited
from dyadscope.reports.blocks import SIMULATED, Table
from dyadscope.runs import CONFIG
from dyadscope.storage import to_json
from dyadscope.tables import csv_text
from dyadscope.tables.writing import unguarded
from dyadscope.text import read_text
from experiments.sweeps.definition import Sweep
from experiments.sweeps.selection import ranked, select
from experiments.sweeps.trials import FORMAT, Trial

_TABLE, _BEST, _SELECTION, _SUMMARY = _FILES = "results.csv", "best.yaml", "selection.json", "summary.txt"
_REMEDY = "Copy the trials to another folder"
# The ends of intervals, which releases may reckon differently, and the widths of their columns.
_INTERVALS = re.compile(rb'\[-?[\d.]+, -?[\d.]+\]|"(low|high)": [-\w.]+|--+|\s')


def conclude(sweep: Sweep, trials: Sequence[Trial], folder: Path) -> None:
    """Write and print the results. No trial's own test figure is among them."""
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
        texts = _render(sweep, _as_listed(trials, folder / _TABLE))
        # A file with no record is ours if its trials give it again.
        found = {path: path.read_bytes() for path in unrecorded if path.name in texts}
        Outputs(folder).write({path: one for path, one in found.items() if _is_same(one, texts[path.name])})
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


def _is_same(content: bytes, text: str) -> bool:
    return _INTERVALS.sub(b"", content) == _INTERVALS.sub(b"", text.encode())


def _render(sweep: Sweep, trials: Sequence[Trial]) -> dict[str, str]:
    """Each file's text, by name. Where no trial is best there is only the table."""
    metric, best_first = sweep.metric, ranked(trials, sweep.metric)
    listed: list[tuple[int | None, Trial]] = [*enumerate(best_first, 1)]
    listed += [(None, trial) for trial in trials if not trial.finished]
    rows = [
        [rank, trial.folder.name, "finished" if rank else "failed", trial.scores[metric] if rank else None]
        for rank, trial in listed
    ]
    columns = ["rank", "trial", "status", metric]
    simulated = any(trial.run.metrics["simulated"] for trial in best_first)
    table = csv_text(
        [*columns, *sweep.parameters, "seconds", "simulated", "error"],
        (
            [
                *row,
                *(_text(trial.values.get(name)) for name in sweep.parameters),
                trial.seconds,
                simulated,
                trial.error,
            ]
            for row, (_, trial) in zip(rows, listed, strict=True)
        ),
    )
    if not best_first or math.isnan(best_first[0].scores[metric]):
        return {_TABLE: table}

    winner = best_first[0]
    shown = [
        [*row, *(_text(trial.values.get(name), ".3g") for name in sweep.varied)]
        for row, (_, trial) in zip(rows, listed, strict=True)
    ]
    parts: list[object] = [f"{SIMULATED}\n"] * simulated
    parts.append(Table("Trials, ranked on validation people.", [*columns, *sweep.varied], shown))
    record: dict[str, Any] = {"format": FORMAT, "simulated": simulated, "best": winner.folder.name}
    try:
        selection = select(trials, metric)
    except InputError as error:
        parts.append(f"No test figure is free of this selection. {error}\n")
        record |= {"explanation": str(error), "test": None}
    else:
        parts += [f"{selection.explanation}\n", *selection.tables]
        chosen = [
            {"case": case or None, "split": split, "trial": trial.folder.name}
            for (case, split), trial in selection.chosen.items()
        ]
        record |= {"explanation": selection.explanation, "chosen": chosen, "test": selection.test}
    return {
        _TABLE: table,
        _BEST: read_text(winner.folder / CONFIG),
        _SELECTION: to_json(record),
        _SUMMARY: "".join(f"{part}\n" for part in parts),
    }


def _text(value: Any, digits: str = "") -> str:
    if isinstance(value, float):
        return format(value, digits)
    return value if isinstance(value, str) else json.dumps(value)
