"""`dyadscope predict` for a gaze run: a probability for each participant and case, or the reason for none."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dyadscope.errors import listed, require
from dyadscope.gaze.encoding import choose_inputs
from dyadscope.gaze.newcomers import load_newcomers
from dyadscope.gaze.study import Case, Participant
from dyadscope.gaze.training_people import recognised
from dyadscope.outputs import Outputs
from dyadscope.reports.blocks import SIMULATED, Table
from dyadscope.runs import Run
from dyadscope.spelling import name_key
from dyadscope.tables import csv_text
from experiments.fxs.predictor import Predictor

log = logging.getLogger("dyadscope")

COLUMNS = ["participant", "case", "probability", "predicted", "trained_on"]


def predict(run: Run, inputs: Sequence[Path], out: Path, cache: Path | None = None) -> None:
    require(
        out.suffix.lower() == ".csv",
        f"{out}: a gaze run writes a table. Give --out a name that ends in .csv.",
    )
    predictor = Predictor.of_run(run)
    people = _newcomers(predictor, inputs, cache)
    outputs = Outputs(out.parent, [f"{name_key(one.name)} {one.sequence.digest()}" for one in people])
    outputs.require_replaceable([out])
    cells = [list(row.values()) for row in _judge(predictor, people)]
    outputs.write({out: csv_text(COLUMNS, cells).encode()})
    print(Table("The probability of the case group, were both groups equally common.", COLUMNS, cells))
    require(any(row[2] is not None for row in cells), f"Nobody could be judged. The reasons are in {out}.")


def rows(run: Run, inputs: Sequence[Path], cache: Path | None = None) -> list[dict[str, Any]]:
    """A row of COLUMNS for each participant and case. Someone who is declined has the probability None."""
    predictor = Predictor.of_run(run)
    found = _judge(predictor, _newcomers(predictor, inputs, cache))
    # A stored run gives the rows that it always gave. The warning still names its people.
    columns = COLUMNS if "trained_on" in run.manifest["predictor"] else COLUMNS[:-1]
    return [{column: row[column] for column in columns} for row in found]


def _newcomers(predictor: Predictor, inputs: Sequence[Path], cache: Path | None) -> list[Participant]:
    people = load_newcomers(inputs, predictor.setup, cache, predictor.shared_calibration)
    choose_inputs({person.name: person.sequence for person in people}, predictor.eligibility.inputs)
    return people


def _judge(predictor: Predictor, people: Sequence[Participant]) -> list[dict[str, Any]]:
    objections = {person.name: predictor.eligibility.objection(person.sequence) for person in people}
    if predictor.simulated:
        log.warning(f"This run was trained on a simulated study. {SIMULATED}")
    for name, objection in objections.items():
        if objection:
            log.warning(f"{name} is declined: {objection}.")

    known = {case: recognised(own, people) for case, own in predictor.trained_on.items()}
    found: dict[str, list[dict[str, Any]]] = {person.name: [] for person in people}
    for case, fits in predictor.cases:
        reasons = {person.name: objections[person.name] or _outside(case, person) for person in people}
        means = predictor.probabilities(
            fits, {one.name: one.sequence for one in people if not reasons[one.name]}
        )
        for name, reason in reasons.items():
            verdict = f"declined: {reason}" if reason else case.group if means[name] > 0.5 else case.control
            cells = name, case.name, means.get(name), verdict, "yes" if name in known[case.name] else "no"
            found[name].append(dict(zip(COLUMNS, cells, strict=True)))
    if marked := [name for name in found if any(name in own for own in known.values())]:
        log.warning(
            f"This run was trained or validated on {len(marked)} of these {len(found)} participants, or on "
            f"their other visits or relatives: {listed(marked)}. "
            "Their rows have trained_on = yes, and their probabilities are no test of the model. "
            f"Held-out ones are in {predictor.folder / 'predictions.csv'}."
        )
    return [row for own in found.values() for row in own]


def _outside(case: Case, person: Participant) -> str | None:
    """Why a comparison does not apply. A covariate that was not given is no objection."""
    known = {covariate: value for covariate, value in person.covariates.items() if value}
    limits = ", ".join(f"{covariate} {value}" for covariate, value in case.only.items())
    return None if case.admits(case.only | known) else f"this comparison is only for {limits}"
