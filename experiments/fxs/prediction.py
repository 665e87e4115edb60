"""`dyadscope predict` for a gaze run: the mean of its splits' calibrated probabilities."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dyadscope.errors import require
from dyadscope.gaze.eligibility import Eligibility
from dyadscope.gaze.encoding import Encoding, choose_inputs
from dyadscope.gaze.newcomers import load_newcomers
from dyadscope.gaze.sequence import GazeSequence
from dyadscope.gaze.study import Case, Participant
from dyadscope.gaze.voting import scores, sigmoid
from dyadscope.gaze.windows import Windows
from dyadscope.hardware import best_device
from dyadscope.reports.blocks import SIMULATED, Cell, Table
from dyadscope.runs import Run
from dyadscope.settings import Settings
from dyadscope.tables import NoHeaderError, read_table, write_csv
from lightning_modules.networks.gaze import AttentionGRU, score_windows
from lightning_modules.networks.weights import load_weights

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
    predictor = run.manifest["predictor"]
    eligibility = Eligibility(**predictor["eligibility"])
    people = load_newcomers(inputs, Settings.parse(str(run.folder), predictor["setup"]), cache)
    choose_inputs({person.name: person.sequence for person in people}, eligibility.inputs)
    objections = {person.name: eligibility.objection(person.sequence) for person in people}

    rows: list[list[Cell]] = []
    for trained in predictor["cases"]:
        case = Case(**trained["case"])
        reasons = {person.name: objections[person.name] or _outside(case, person) for person in people}
        judged = {person.name: person.sequence for person in people if not reasons[person.name]}
        each = [_probabilities(run, predictor, fit, judged) for fit in trained["fits"] if judged]
        means = dict(zip(judged, np.mean(each, axis=0).tolist(), strict=True)) if judged else {}
        for name, reason in reasons.items():
            verdict = f"declined: {reason}" if reason else case.group if means[name] > 0.5 else case.control
            rows.append([name, case.name, means.get(name), verdict])

    order = {person.name: index for index, person in enumerate(people)}
    rows.sort(key=lambda row: order[str(row[0])])
    write_csv(out, COLUMNS, rows)
    if predictor["simulated"]:
        log.warning(f"This run was trained on a simulated study. {SIMULATED}")
    for name, objection in objections.items():
        if objection:
            log.warning(f"{name} is declined: {objection}.")
    print(Table("The probability of the case group, were both groups equally common.", COLUMNS, rows))
    require(any(row[2] is not None for row in rows), f"Nobody could be judged. The reasons are in {out}.")


def _probabilities(
    run: Run, predictor: Mapping[str, Any], fit: Mapping[str, Any], sequences: Mapping[str, GazeSequence]
) -> np.ndarray:
    encoding = Encoding(**fit["encoding"])
    network = AttentionGRU(encoding.channels, len(encoding.regions), **predictor["network"])
    load_weights(network, run.checkpoint(fit["name"]))
    encoded = {name: encoding.apply(sequence) for name, sequence in sequences.items()}
    windows = Windows(encoded, predictor["window_steps"], predictor["vote_stride"])
    voted = scores(windows, score_windows(network.to(best_device()), windows), predictor["vote"])
    return sigmoid(fit["slope"] * np.array(list(voted.values())))


def _outside(case: Case, person: Participant) -> str | None:
    """Why a comparison does not apply. A covariate that was not given is no objection."""
    known = {covariate: value for covariate, value in person.covariates.items() if value}
    limits = ", ".join(f"{covariate} {value}" for covariate, value in case.only.items())
    return None if case.admits(case.only | known) else f"this comparison is only for {limits}"


def _holds_predictions(path: Path) -> bool:
    try:
        return not path.stat().st_size or read_table(path, COLUMNS).columns == COLUMNS
    except NoHeaderError:
        return False
