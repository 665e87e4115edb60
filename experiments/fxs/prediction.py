"""`dyadscope predict` for a gaze run: a probability for each participant and case, or the reason for none."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dyadscope.errors import InputError, require
from dyadscope.gaze.encoding import choose_inputs
from dyadscope.gaze.newcomers import load_newcomers
from dyadscope.gaze.study import Case, Participant
from dyadscope.reports.blocks import SIMULATED, Table
from dyadscope.runs import Run
from dyadscope.tables import read_table, write_csv
from experiments.fxs.predictor import Predictor

log = logging.getLogger("dyadscope")

COLUMNS = ["participant", "case", "probability", "predicted"]


def predict(run: Run, inputs: Sequence[Path], out: Path, cache: Path | None = None) -> None:
    require(
        out.suffix.lower() == ".csv",
        f"{out}: a gaze run writes a table. Give --out a name that ends in .csv.",
    )
    require(
        not out.exists() or _holds_predictions(out), f"{out} holds something else. Give --out another name."
    )
    cells = [list(row.values()) for row in rows(run, inputs, cache)]
    write_csv(out, COLUMNS, cells)
    print(Table("The probability of the case group, were both groups equally common.", COLUMNS, cells))
    require(any(row[2] is not None for row in cells), f"Nobody could be judged. The reasons are in {out}.")


def rows(run: Run, inputs: Sequence[Path], cache: Path | None = None) -> list[dict[str, Any]]:
    """A row of COLUMNS for each participant and case. Someone who is declined has the probability None."""
    predictor = Predictor.of_run(run)
    people = load_newcomers(inputs, predictor.setup, cache)
    choose_inputs({person.name: person.sequence for person in people}, predictor.eligibility.inputs)
    objections = {person.name: predictor.eligibility.objection(person.sequence) for person in people}
    if predictor.simulated:
        log.warning(f"This run was trained on a simulated study. {SIMULATED}")
    for name, objection in objections.items():
        if objection:
            log.warning(f"{name} is declined: {objection}.")

    found: dict[str, list[dict[str, Any]]] = {person.name: [] for person in people}
    for case, fits in predictor.cases:
        reasons = {person.name: objections[person.name] or _outside(case, person) for person in people}
        means = predictor.probabilities(
            fits, {one.name: one.sequence for one in people if not reasons[one.name]}
        )
        for name, reason in reasons.items():
            verdict = f"declined: {reason}" if reason else case.group if means[name] > 0.5 else case.control
            found[name].append(dict(zip(COLUMNS, (name, case.name, means.get(name), verdict), strict=True)))
    return [row for own in found.values() for row in own]


def _outside(case: Case, person: Participant) -> str | None:
    """Why a comparison does not apply. A covariate that was not given is no objection."""
    known = {covariate: value for covariate, value in person.covariates.items() if value}
    limits = ", ".join(f"{covariate} {value}" for covariate, value in case.only.items())
    return None if case.admits(case.only | known) else f"this comparison is only for {limits}"


def _holds_predictions(path: Path) -> bool:
    try:
        return not path.stat().st_size or read_table(path, COLUMNS).columns == COLUMNS
    except InputError:
        return False
