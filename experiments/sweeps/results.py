"""The end of a sweep: its ranked table, its best config and the test figure to report."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dyadscope.errors import InputError, require
from dyadscope.reports.blocks import SIMULATED, Table
from dyadscope.runs import CONFIG
from dyadscope.storage import write_json, write_text
from dyadscope.tables import write_csv
from dyadscope.text import read_text
from experiments.sweeps.definition import Sweep
from experiments.sweeps.selection import ranked, select
from experiments.sweeps.trials import FORMAT, Trial


def conclude(sweep: Sweep, trials: Sequence[Trial], folder: Path) -> None:
    """Write and print the results. No trial's own test figure is among them."""
    metric, best_first = sweep.metric, ranked(trials, sweep.metric)
    listed: list[tuple[int | None, Trial]] = [*enumerate(best_first, 1)]
    listed += [(None, trial) for trial in trials if not trial.finished]
    rows = [
        [rank, trial.folder.name, "finished" if rank else "failed", trial.scores[metric] if rank else None]
        for rank, trial in listed
    ]
    columns = ["rank", "trial", "status", metric]
    simulated = any(trial.run.metrics["simulated"] for trial in best_first)
    for stale in ("summary.txt", "selection.json", "best.yaml"):
        (folder / stale).unlink(missing_ok=True)
    write_csv(
        folder / "results.csv",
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
    require(best_first, f"No trial finished. {trials[0].folder}: {trials[0].error}")

    winner = best_first[0]
    require(
        not math.isnan(winner.scores[metric]),
        f"{metric} is undefined in every trial, so none is best. Choose another, or add validation people.",
    )
    write_text(folder / "best.yaml", read_text(winner.folder / CONFIG))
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
    write_json(folder / "selection.json", record)
    summary = "".join(f"{part}\n" for part in parts)
    write_text(folder / "summary.txt", summary)
    print(f"{summary}Best trial: {winner.folder}\nBest config: {folder / 'best.yaml'}")


def _text(value: Any, digits: str = "") -> str:
    if isinstance(value, float):
        return format(value, digits)
    return value if isinstance(value, str) else json.dumps(value)
