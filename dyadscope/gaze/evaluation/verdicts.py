"""A gaze model's answer for one participant: a probability, or the reason for none."""

from typing import Any

from dyadscope.gaze.evaluation.eligibility import Eligibility
from dyadscope.gaze.study import Case, Participant

COLUMNS = ["participant", "case", "probability", "predicted", "trained_on"]


def objection(eligibility: Eligibility, case: Case, person: Participant) -> str | None:
    """Why a model may not classify this person. A covariate that was not given is no objection."""
    known = {covariate: value for covariate, value in person.covariates.items() if value}
    limits = ", ".join(f"{covariate} {value}" for covariate, value in case.only.items())
    outside = None if case.admits(case.only | known) else f"this comparison is only for {limits}"
    return eligibility.objection(person.sequence) or outside


def verdict_row(
    name: str, case: Case, probability: float | None, reason: str | None, trained_on: bool
) -> dict[str, Any]:
    """A row of COLUMNS. Someone who is declined has no probability, and a `reason`."""
    predicted = (
        f"declined: {reason}" if probability is None else case.group if probability > 0.5 else case.control
    )
    return dict(
        zip(COLUMNS, (name, case.name, probability, predicted, "yes" if trained_on else "no"), strict=True)
    )
