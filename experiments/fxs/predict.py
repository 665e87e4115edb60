"""`dyadscope predict` for a gaze run: a probability for each participant and case, or the reason for none."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dyadscope.errors import listed, require
from dyadscope.gaze.evaluation.verdicts import COLUMNS, objection, verdict_row
from dyadscope.gaze.prediction_inputs import load_prediction_inputs
from dyadscope.gaze.preprocessing.encoding import choose_inputs
from dyadscope.gaze.study import Participant, gaze_contents
from dyadscope.io.outputs import Outputs
from dyadscope.io.spelling import name_key
from dyadscope.io.tables import csv_text
from dyadscope.reports.blocks import SIMULATED, ReportTable
from dyadscope.runs import Run
from experiments.fxs.predictor import Predictor
from experiments.task import require_own_studies

log = logging.getLogger("dyadscope")


def write_predictions(run: Run, inputs: Sequence[Path], out: Path, cache: Path | None) -> ReportTable:
    require(
        out.suffix.lower() == ".csv",
        f"{out}: a gaze run writes a table. Give --out a name that ends in .csv.",
    )
    predictor = Predictor(run)
    people = _load(predictor, inputs, cache)
    outputs = Outputs(out.parent, [f"{name_key(one.name)} {one.sequence.digest()}" for one in people])
    outputs.require_replaceable([out])
    cells = [list(row.values()) for row in _classify(predictor, people)]
    outputs.write({out: csv_text(COLUMNS, cells).encode()})
    require(any(row[2] is not None for row in cells), f"Nobody could be judged. The reasons are in {out}.")
    return ReportTable("The probability of the case group, were both groups equally common.", COLUMNS, cells)


def predict(run: Run, inputs: Sequence[Path], cache: Path | None) -> list[dict[str, Any]]:
    """A row of COLUMNS for each participant and case. Someone who is declined has the probability None."""
    predictor = Predictor(run)
    rows = _classify(predictor, _load(predictor, inputs, cache))
    # A stored run gives the rows that it always gave. The warning still names its people.
    columns = COLUMNS[:-1] if predictor.record.trained_on is None else COLUMNS
    return [{column: row[column] for column in columns} for row in rows]


def _load(predictor: Predictor, inputs: Sequence[Path], cache: Path | None) -> list[Participant]:
    require_own_studies(predictor.run, inputs)
    people = load_prediction_inputs(inputs, predictor.setup, cache, predictor.record.shared_calibration)
    choose_inputs({person.name: person.sequence for person in people}, predictor.record.eligibility.inputs)
    return people


def _classify(predictor: Predictor, people: Sequence[Participant]) -> list[dict[str, Any]]:
    record = predictor.record
    if record.simulated:
        log.warning(f"This run was trained on a simulated study. {SIMULATED}")
    for person in people:
        if reason := record.eligibility.objection(person.sequence):
            log.warning(f"{person.name} is declined: {reason}.")

    rows: dict[str, list[dict[str, Any]]] = {person.name: [] for person in people}
    digests, marked = gaze_contents(people), set[str]()
    for comparison in record.cases:
        case = comparison.case
        reasons = {person.name: objection(record.eligibility, case, person) for person in people}
        means = predictor.probabilities(
            comparison.fits, {one.name: one.sequence for one in people if not reasons[one.name]}
        )
        marked |= (known := predictor.trained_on[case.name].among(people, digests))
        for name, reason in reasons.items():
            rows[name].append(verdict_row(name, case, means.get(name), reason, name in known))
    if marked:
        log.warning(
            f"This run was trained or validated on {len(marked)} of these {len(rows)} participants, or on "
            f"their other visits or relatives: {listed(sorted(marked))}. "
            "Their rows have trained_on = yes, and their probabilities are no test of the model. "
            f"Held-out ones are in {predictor.run.folder / 'predictions.csv'}."
        )
    return [row for own in rows.values() for row in own]
