"""Behaviour metrics as tables."""

from collections.abc import Mapping
from typing import Any

from dyadscope.reports.blocks import Cell, ReportTable


def ap_table(
    caption: str, metrics: Mapping[str, Any], others: Mapping[str, Mapping[str, Any]]
) -> ReportTable:
    """A row for each behaviour and for their mean, then one for each other coding's mAP."""
    named = [*metrics["AP"].items(), ("mAP", metrics["mAP"]), *others.items()]
    rows: list[list[Cell]] = [
        [name, *(metric if key == "mean" else metric.value for key, metric in by_tiou.items())]
        for name, by_tiou in named
    ]
    return ReportTable(caption, ["t-IoU", *metrics["mAP"]], rows)


def behaviour_table(
    caption: str, metrics: Mapping[str, Mapping[str, Cell]], columns: Mapping[str, str]
) -> ReportTable:
    """A row for each behaviour. `columns` maps each metric's key to its heading."""
    rows = [[label, *(row[key] for key in columns)] for label, row in metrics.items()]
    return ReportTable(caption, ["behaviour", *columns.values()], rows)
