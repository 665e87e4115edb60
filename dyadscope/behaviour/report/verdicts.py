"""The words of a behaviour report: a verdict for each behaviour, from the run's own metrics."""

import math
from collections.abc import Mapping
from typing import Any

from dyadscope.behaviour.evaluation.declined import MUCH, any_declined
from dyadscope.events import CodedBy
from dyadscope.metrics.intervals import Estimate
from dyadscope.reports.blocks import Cell, ReportTable, show

# Our reading of kappa. Landis and Koch call 0.8 almost perfect, and 0.6 substantial.
HIGH_KAPPA, FAIR_KAPPA = 0.8, 0.6
MARGIN = 0.05  # how far below a second coder's kappa still counts as level


def judge(agreement: Mapping[str, Any], label: str) -> str:
    """Say in words how well a model agrees with the coder.

    A verdict rests on the ends of the intervals, so a small study earns no strong claim.
    """
    row, pair = agreement["behaviours"][label], agreement.get("second_coder", {})
    kappa: Estimate = row["time_kappa"]
    if math.isnan(kappa.value) or not row["prevalence"].value > 0:
        return "not tested: no test event"
    if math.isnan(kappa.low):
        return "too few people to tell"
    if not kappa.low > 0:
        return "not shown to beat chance"
    gap: Estimate | None = pair and pair["time_kappa_gap"][label]
    if gap and not math.isnan(gap.low) and pair["other"][label]["time_kappa"].low > 0:
        if not gap.low > -MARGIN:
            return "below the second coder" if gap.high < 0 else "may be below the second coder"
        if pair["human"][label]["time_kappa"].value >= FAIR_KAPPA:  # matching a poor coder is no merit
            return "level with the second coder"
    if kappa.low >= HIGH_KAPPA:
        return "high agreement"
    return "fair agreement" if kappa.low >= FAIR_KAPPA else "needs a coder's correction"


def judge_with_declined(test: Mapping[str, Any], label: str) -> str:
    """`judge`, but no verdict is good on the strength of declining much of the time, or of the bouts."""
    declined = test["declined"][label]
    for key, what in (("share", "the time"), ("of_bouts", "its bouts")):
        if declined[key].value > MUCH:
            return f"declined {percent(declined[key].value)} of {what}"
    return judge(test["agreement"], label)


def percent(share: float) -> str:
    return f"{100 * share:.{0 if share >= 0.0995 else 1}f} %"


def verdict(test: Mapping[str, Any], folds: int) -> tuple[str, ReportTable]:
    agreement = test["agreement"]
    pair, verdicts = agreement.get("second_coder"), dict[str, list[str]]()
    rows: list[list[Cell]] = []
    declines = any_declined(test["declined"])
    for label, row in agreement["behaviours"].items():
        verdicts.setdefault(said := judge_with_declined(test, label), []).append(label)
        beside = [pair[side][label]["time_kappa"] for side in ("other", "human")] if pair else []
        rows.append([label, said, row["time_kappa"], *beside, row["proportion"]["icc"], row["rate"]["icc"]])
        rows[-1] += [test["declined"][label]["share"]] * declines
    text = (
        (
            f"The model was tested on {tested(test)} that it was not trained on. "
            if folds == 1
            else f"In {folds} folds, {tested(test)} were tested by models that were not trained on them. "
        )
        + " ".join(f"{said.capitalize()}: {', '.join(labels)}." for said, labels in verdicts.items())
        + f" Mean average precision is {show(test['mAP']['mean'], 2)}, "
        "where a detector that ignores the features "
        f"scores {show(test['blind']['mAP']['mean'].value, 2)}."
        + (
            ""
            if pair
            else " No test recording has a second coder, so how well two people agree here is not known."
        )
    )
    columns = [
        "behaviour",
        "verdict",
        "time kappa",
        *(["where double-coded", "second coder's there"] if pair else []),
        "ICC of proportions",
        "ICC of rates",
        *["declined"] * declines,
    ]
    caption = (
        "Agreement with the coder, with 95 % intervals over people. "
        "A verdict follows the interval's lower end: "
        f"high from {HIGH_KAPPA}, and fair from {FAIR_KAPPA}."
        + (f" Level means under {MARGIN} below the second coder on the same spans." if pair else "")
    )
    if declines:
        caption += (
            " Agreement leaves out the share of codable time that the model declined, "
            f"so past {percent(MUCH)} it earns no verdict."
        )
    if corrected := test["coded_by"].get(CodedBy.CORRECTED):
        flattered = (
            f" The codes of {counted(corrected, 'test recording')} began as a model's pre-codes, "
            "which overstates agreement with a model."
        )
        text, caption = text + flattered, caption + flattered
    return text, ReportTable(caption, columns, rows, 2)


def tested(test: Mapping[str, Any]) -> str:
    return f"{counted(test['recordings'], 'recording')} of {counted(test['people'], 'person', 'people')}"


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"
