"""What a review is worth: the agreement that remains after one, and the curve that sets its budget."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dyadscope.behaviour.report.verdicts import counted
from dyadscope.behaviour.review.estimate import MIN_BLIND, Remaining
from dyadscope.reports.blocks import INTERVALS, Cell, ReportTable, Section, show
from dyadscope.reports.plotting import COLOURS, picture


def remaining_blocks(remaining: Remaining) -> list[str | ReportTable]:
    caption = (
        "Estimated agreement of the final bouts with the reviewer, in all time but cant_tell, from "
        f"{counted(remaining.blind_spans, 'random span')} coded blind. Brackets hold 95 % intervals for "
        "these recordings. Chance is 0. A second, independent coder would agree less."
    )
    rows: list[list[Cell]] = [[*row] for row in (*remaining.kappa.items(), ("mean", remaining.mean_kappa))]
    blocks: list[str | ReportTable] = [ReportTable(caption, ["behaviour", "time-based kappa"], rows)]
    if remaining.blind_spans < MIN_BLIND and np.isnan(remaining.mean_kappa.value):
        return [
            *blocks,
            f"An estimate needs {MIN_BLIND} blind spans, and one span in ten is blind. Review more.",
        ]
    changes = (
        f"Share of the time in which the reviewer differs from the codes: {show(remaining.changed_shown)} "
        f"where they were offered, and {show(remaining.changed_blind)} where they were hidden."
    )
    warning = " Offered codes are the more doubtful, so the reviewer may be accepting them too readily."
    return [*blocks, changes + warning * remaining.only_accepts]


def review_sections(review: Mapping[str, Any] | None) -> list[Section]:
    """The section on `review_curve`, if there is one."""
    if not review:
        return []
    points, alone = review["curve"], review["second_coder"]

    def draw(figure: Figure) -> None:
        axes, shares = figure.subplots(), [100 * point["share"] for point in points]
        value, low, high = np.array([point["mean_kappa"] for point in points]).T
        axes.fill_between(shares, low, high, color=COLOURS[1], alpha=0.15, linewidth=0)
        axes.plot(shares, value, "o-", color=COLOURS[1], label="model, reviewed by the second coder")
        axes.axhline(alone["mean_kappa"].value, color=COLOURS[2], linestyle="--", label="second coder alone")
        axes.set(xlabel="% of the time reviewed", ylabel="mean kappa with the first coder", xticks=shares)
        figure.legend(loc="outside right upper")

    named = [*((f"{100 * point['share']:.0f} %", point) for point in points), ("second coder alone", alone)]
    rows = [[name, row["mean_kappa"], *row["time_kappa"].values()] for name, row in named]
    text = (
        f"To show how much a person must check, the second coder's codes answer the review queue in "
        f"{review['minutes']:.0f} minutes of {counted(review['recordings'], 'test recording')}. That coder "
        "did not see the model's codes: one who does may change fewer of them."
    )
    caption = (
        "Time-based kappa with the first coder, where both coded, less what the model declined and nobody "
        f"reviewed. Chance is 0. {INTERVALS}"
    )
    table = ReportTable(caption, ["reviewed", "mean", *alone["time_kappa"]], rows)
    return [Section("Review", [text, picture("Agreement against the share reviewed.", draw, (10, 3)), table])]
