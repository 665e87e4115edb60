"""Behaviour figures as tables."""

from collections.abc import Mapping
from typing import Any

from dyadscope.reports.blocks import Cell, ReportTable


def ap_table(
    caption: str, figures: Mapping[str, Any], others: Mapping[str, Mapping[str, Any]]
) -> ReportTable:
    """A row for each behaviour and for their mean, then one for each other coding's mAP."""
    named = [*figures["AP"].items(), ("mAP", figures["mAP"]), *others.items()]
    rows: list[list[Cell]] = [
        [name, *(figure if key == "mean" else figure.value for key, figure in by_tiou.items())]
        for name, by_tiou in named
    ]
    return ReportTable(caption, ["t-IoU", *figures["mAP"]], rows)


def behaviour_table(
    caption: str, figures: Mapping[str, Mapping[str, Cell]], columns: Mapping[str, str]
) -> ReportTable:
    """A row for each behaviour. `columns` maps each figure's key to its heading."""
    rows = [[label, *(row[key] for key in columns)] for label, row in figures.items()]
    return ReportTable(caption, ["behaviour", *columns.values()], rows)
