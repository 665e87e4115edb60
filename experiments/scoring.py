"""Scoring one coding against another, for the API and the `score` command."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from dyadscope.behaviour.evaluation.agreement import BIN_S, TOLERANCE_S
from dyadscope.behaviour.evaluation.codings import CodingReader, Codings
from dyadscope.behaviour.evaluation.scoring import Scoring
from dyadscope.behaviour.report.agreement_tables import agreement_tables, declined_tables
from dyadscope.behaviour.report.metric_tables import ap_table
from dyadscope.errors import log_notices, require
from dyadscope.io.outputs import Outputs, path_input
from dyadscope.io.tables import ColumnMap
from dyadscope.metrics.ap import THRESHOLDS
from dyadscope.reports.blocks import INTERVALS, SIMULATED, ReportTable, Section
from experiments.arguments import command_parser
from experiments.coding_options import add_coding_options
from experiments.table_options import column_map


@dataclass(frozen=True)
class ScoreOptions:
    subset: str | None = None
    tious: Sequence[float] = THRESHOLDS
    bin_s: float = BIN_S
    tolerance_s: float = TOLERANCE_S
    all_time: bool = False
    include_trained: bool = False
    report: Path | None = None
    code_map: Path | None = None
    window: tuple[float, float] | None = None
    column_map: ColumnMap = field(default_factory=ColumnMap)

    def __post_init__(self) -> None:
        require(all(0 < tiou <= 1 for tiou in self.tious), "Each --tiou must be above 0 and at most 1.")
        require(not self.report or self.report.suffix.lower() == ".html", "--report names an .html file.")

    @staticmethod
    def add_to(parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument
        add("--report", type=Path, metavar="HTML", help="also write a page with Bland–Altman plots")
        add("--tiou", dest="tious", type=float, nargs="+", default=THRESHOLDS, help="the t-IoU thresholds")
        add(
            "--bin",
            dest="bin_s",
            type=float,
            default=BIN_S,
            help="seconds, for time-based kappa (%(default)s)",
        )
        add(
            "--tolerance",
            dest="tolerance_s",
            type=float,
            default=TOLERANCE_S,
            help="seconds, for event-based kappa (%(default)s)",
        )
        add("--subset", help="score only the recordings of this subset of TRUTH")
        add(
            "--include-trained",
            action="store_true",
            help="also score the model's training people, and pre-codes",
        )
        add("--all-time", action="store_true", help="also score time that was not coded")
        add_coding_options(parser)

    @classmethod
    def of(cls, options: argparse.Namespace) -> Self:
        given: dict[str, Any] = vars(options) | {"code_map": options.map, "column_map": column_map(options)}
        return cls(**{one.name: given[one.name] for one in fields(cls)})

    @classmethod
    def parse(cls, typed: Sequence[object]) -> Self:
        parser = command_parser("score", None)
        cls.add_to(parser)
        return cls.of(parser.parse_args(list(map(str, typed))))


def score_codings(first: Path, second: Path | None, options: ScoreOptions) -> dict[str, Any]:
    """Score `second` against `first`, or else a study's second coder against its first."""
    reader = CodingReader(options.code_map, options.column_map, options.window, options.include_trained)
    if second:
        truth, other = reader.read(first, second)
    else:
        truth, other = _two_coders(first, reader.read(first)[0], reader.problems.notices)
    scoring = Scoring.of(truth, other, options.subset, reader.problems, options.include_trained)
    scoring = scoring.on_all_time() if options.all_time else scoring

    ap, agreement = scoring.ap(options.tious), None
    if scoring.is_ranking:
        reader.problems.notices.append(
            "Ranked detections overlap, so they have no kappa. Score the final bouts for that."
        )
    else:
        agreement = scoring.agreement(options.bin_s, options.tolerance_s)
    warnings = [SIMULATED] * truth.simulated + reader.problems.notices
    log_notices(warnings)

    keys = [str(tiou) for tiou in options.tious]
    by_label = agreement["behaviours"] if agreement else {}
    result = {
        "simulated": truth.simulated,
        "recordings": len(scoring.recordings),
        "coded_by": scoring.coded_by(),
        "mAP": {key: ap["mAP"][key].value for key in keys},
        "mean_mAP": ap["mAP"]["mean"].value,
        "AP": {label: {key: row[key].value for key in keys} for label, row in ap["AP"].items()},
        "kappa": {label: row["time_kappa"].value for label, row in by_label.items()},
        "declined": scoring.declined(),
        "intervals": ap,
        "agreement": agreement,
    }
    if options.report:
        _write_report(options.report, first, second, warnings, result)
    return result


def score_tables(result: dict[str, Any]) -> list[ReportTable]:
    caption = f"Average precision on {result['recordings']} recordings. {INTERVALS}"
    makers = [[side.upper(), *row] for side, counts in result["coded_by"].items() for row in counts.items()]
    agreement = agreement_tables(result["agreement"], "OTHER") if result["agreement"] else []
    return [
        ap_table(caption, result["intervals"], {}),
        *agreement,
        *declined_tables(result["declined"], "OTHER"),
        ReportTable("Who made the codes", ["side", "coded by", "recordings"], makers),
    ]


def _two_coders(path: Path, study: Codings, notices: list[str]) -> tuple[Codings, Codings]:
    second = {
        name: replace(item, coding=item.second_coding)
        for name, item in study.recordings.items()
        if item.second_coding
    }
    require(second, "\n".join([f"{path} has no second coder. Name the coding to compare it with.", *notices]))
    first = {name: replace(item, second_coding=None) for name, item in study.recordings.items()}
    return replace(study, recordings=first), Codings(second)


def _write_report(
    path: Path, first: Path, second: Path | None, warnings: list[str], result: dict[str, Any]
) -> None:
    from dyadscope.behaviour.report.agreement_plots import bland_altman_plots  # matplotlib is slow to import
    from dyadscope.reports.page import render_page

    tables, agreement = score_tables(result), result["agreement"]
    sections = [Section("Detections", tables[:1]), Section("Coders", tables[-1:])]
    if agreement:
        sections.insert(0, Section("Agreement", [*tables[1:-1], *bland_altman_plots(agreement, "OTHER")]))
    other = second.name if second else "its second coder"
    page = render_page(f"{first.resolve().name} and {other} (OTHER)", warnings, sections)
    folder = path.parent
    compared = " and ".join(path_input(one, folder) for one in (first, second) if one)
    Outputs(folder, [compared], "Choose another --report").write({path: page.encode()})
