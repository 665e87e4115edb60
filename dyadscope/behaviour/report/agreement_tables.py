"""Agreement between two codings as tables. `other` is what the second coding is called."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dyadscope.behaviour.evaluation.declined import any_declined
from dyadscope.behaviour.report.metric_tables import behaviour_table
from dyadscope.reports.blocks import INTERVALS, Cell, ReportTable

MEASURES = {"rate": "bouts a minute", "proportion": "proportion of time"}
_KAPPAS = {"time_kappa": "time kappa", "event_kappa": "event kappa"}
_BASELINES = {"accuracy": "bins agreed", "majority": "majority rule", "prevalence": "prevalence"}


def agreement_tables(agreement: Mapping[str, Any], other: str) -> list[ReportTable]:
    by_label = agreement["behaviours"]
    caption = (
        f"Kappa, by time in bins of {agreement['bin_s']:g} s and by event with onsets within "
        f"{agreement['tolerance_s']:g} s. {INTERVALS}"
    )
    rows: list[list[Cell]] = [
        [label, row["people"], *(row[key] for key in _KAPPAS), *(row[key].value for key in _BASELINES)]
        for label, row in by_label.items()
    ]
    tables = [ReportTable(caption, ["behaviour", "people", *_KAPPAS.values(), *_BASELINES.values()], rows)]
    columns = {"icc": "ICC(2,1)", "bias": "bias", "lower_limit": "lower limit", "upper_limit": "upper limit"}
    for measure, name in MEASURES.items():
        caption = f"Each recording's {name}. Bias and limits of agreement are {other} minus the coder."
        table = behaviour_table(caption, {label: row[measure] for label, row in by_label.items()}, columns)
        tables.append(replace(table, digits=2) if measure == "rate" else table)
    if "second_coder" in agreement:
        tables.insert(1, _beside_second_coder(agreement["second_coder"], other))
    for name, levels in agreement["by_covariate"].items():
        rows = [
            [label, level, row["people"], *(row[key] for key in _KAPPAS), row["prevalence"].value]
            for label in by_label
            for level, metrics in levels.items()
            if (row := metrics[label])["people"]
        ]
        tables.append(
            ReportTable(f"By {name}", ["behaviour", name, "people", *_KAPPAS.values(), "prevalence"], rows)
        )
    return tables


def declined_tables(declined: Mapping[str, Any], other: str) -> list[ReportTable]:
    """The table of the time that the other side could not tell, if there is any."""
    caption = f"The share that {other} declined as can't tell. Kappa, ICC and bias leave that time out."
    columns = {
        "share": "of the coder's codable time",
        "of_bouts": "of the time in the coder's bouts",
        "of_cant_tell": "of the coder's own can't tell",
    }
    return [behaviour_table(caption, declined, columns)] if any_declined(declined) else []


def _beside_second_coder(pair: Mapping[str, Any], other: str) -> ReportTable:
    rows: list[list[Cell]] = [
        [
            label,
            name,
            row["people"],
            *(row[key] for key in _KAPPAS),
            row["rate"]["icc"],
            row["proportion"]["icc"],
        ]
        for label in pair["human"]
        for name, row in ((other, pair["other"][label]), ("second coder", pair["human"][label]))
    ]
    columns = [
        "behaviour",
        "against the coder",
        "people",
        *_KAPPAS.values(),
        "ICC of rates",
        "ICC of proportions",
    ]
    return ReportTable("Beside the second coder, on the same recordings and spans", columns, rows, 2)
