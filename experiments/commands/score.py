"""Compare two codings, by a model or a human: AP, kappa, ICC and bias.

Each is a study, an ActivityNet JSON file, or any file that `dyadscope events` reads.
With no OTHER, a study's second coder is compared with its first. A model is scored only on people whom it
was not trained on.
"""

import argparse
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from dyadscope.behaviour.agreement import BIN_S, TOLERANCE_S
from dyadscope.behaviour.codings import Codings
from dyadscope.behaviour.scoring import Scoring
from dyadscope.errors import require
from dyadscope.metrics.ap import THRESHOLDS
from dyadscope.outputs import Outputs, path_input
from dyadscope.reports.agreement_tables import agreement_tables
from dyadscope.reports.behaviour_tables import ap_table
from dyadscope.reports.blocks import INTERVALS, SIMULATED, Section, Table
from dyadscope.storage import to_json
from experiments.arguments import command_parser
from experiments.coding_options import add_coding_options, coding_reader

log = logging.getLogger("dyadscope")


def main(args: list[str]) -> None:
    options = _parser().parse_args(args)
    result = _score(options)
    print(to_json(result) if options.json else "\n".join(map(str, _tables(result))), end="")


def figures(args: list[str]) -> dict[str, Any]:
    """What `--json` would print."""
    return json.loads(to_json(_score(_parser().parse_args(args))))


def _score(options: argparse.Namespace) -> dict[str, Any]:
    require(all(0 < tiou <= 1 for tiou in options.tiou), "Each --tiou must be above 0 and at most 1.")
    require(not options.report or options.report.suffix.lower() == ".html", "--report names an .html file.")
    reader = replace(coding_reader(options), model_codings=options.include_trained)
    if options.other:
        truth, other = reader.read(options.truth, options.other)
    else:
        truth, other = _two_coders(options.truth, reader.read(options.truth)[0], reader.problems.notices)
    scoring = Scoring.of(truth, other, options.subset, reader.problems, options.include_trained)
    scoring = scoring.on_all_time() if options.all_time else scoring

    ap, agreement = scoring.ap(options.tiou), None
    if scoring.is_ranking:
        reader.problems.notices.append(
            "Ranked detections overlap, so they have no kappa. Score the final bouts for that."
        )
    else:
        agreement = scoring.agreement(options.bin, options.tolerance)
    warnings = [SIMULATED] * truth.simulated + reader.problems.notices
    for warning in warnings:
        log.warning(f"notice: {warning}")

    keys = [str(tiou) for tiou in options.tiou]
    by_label = agreement["behaviours"] if agreement else {}
    result = {
        "simulated": truth.simulated,
        "recordings": len(scoring.recordings),
        "coded_by": scoring.coded_by(),
        "mAP": {key: ap["mAP"][key].value for key in keys},
        "mean_mAP": ap["mAP"]["mean"].value,
        "AP": {label: {key: row[key].value for key in keys} for label, row in ap["AP"].items()},
        "kappa": {label: row["time_kappa"].value for label, row in by_label.items()},
        "intervals": ap,
        "agreement": agreement,
    }
    if options.report:
        _write_report(options, warnings, result)
    return result


def _tables(result: dict[str, Any]) -> list[Table]:
    caption = f"Average precision on {result['recordings']} recordings. {INTERVALS}"
    makers = [[side.upper(), *row] for side, counts in result["coded_by"].items() for row in counts.items()]
    agreement = agreement_tables(result["agreement"], "OTHER") if result["agreement"] else []
    return [
        ap_table(caption, result["intervals"], {}),
        *agreement,
        Table("Who made the codes", ["side", "coded by", "recordings"], makers),
    ]


def _parser() -> argparse.ArgumentParser:
    parser = command_parser("score", __doc__)
    parser.add_argument("truth", type=Path, metavar="TRUTH")
    parser.add_argument("other", type=Path, nargs="?", metavar="OTHER")
    parser.add_argument("--json", action="store_true", help="print JSON, with null for an undefined figure")
    parser.add_argument(
        "--report", type=Path, metavar="HTML", help="also write a page with Bland–Altman plots"
    )
    parser.add_argument("--tiou", type=float, nargs="+", default=THRESHOLDS, help="the t-IoU thresholds")
    parser.add_argument(
        "--bin", type=float, default=BIN_S, help="seconds, for time-based kappa (%(default)s)"
    )
    parser.add_argument(
        "--tolerance", type=float, default=TOLERANCE_S, help="seconds, for event-based kappa (%(default)s)"
    )
    parser.add_argument("--subset", help="score only the recordings of this subset of TRUTH")
    parser.add_argument(
        "--include-trained",
        action="store_true",
        help="also score people whom the model was trained on, and codings that began as pre-codes",
    )
    parser.add_argument("--all-time", action="store_true", help="also score time that was not coded")
    add_coding_options(parser)
    return parser


def _two_coders(path: Path, study: Codings, notices: list[str]) -> tuple[Codings, Codings]:
    second = {
        name: replace(item, coding=item.second_coding)
        for name, item in study.recordings.items()
        if item.second_coding
    }
    require(second, "\n".join([f"{path} has no second coder. Name the coding to compare it with.", *notices]))
    first = {name: replace(item, second_coding=None) for name, item in study.recordings.items()}
    return replace(study, recordings=first), Codings(second)


def _write_report(options: argparse.Namespace, warnings: list[str], result: dict[str, Any]) -> None:
    from dyadscope.reports.agreement_pictures import bland_altman_plots  # matplotlib is slow to import
    from dyadscope.reports.page import render_page

    tables, agreement = _tables(result), result["agreement"]
    sections = [Section("Detections", tables[:1]), Section("Coders", tables[-1:])]
    if agreement:
        sections.insert(0, Section("Agreement", [*tables[1:-1], *bland_altman_plots(agreement, "OTHER")]))
    other = options.other.name if options.other else "its second coder"
    page = render_page(f"{options.truth.resolve().name} and {other} (OTHER)", warnings, sections)
    folder = options.report.parent
    compared = " and ".join(path_input(path, folder) for path in (options.truth, options.other) if path)
    Outputs(folder, [compared], "Choose another --report").write({options.report: page.encode()})
