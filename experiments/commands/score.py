"""Compare two codings, by a model or a human.

Each is an ActivityNet JSON file or a CSV of bouts. TRUTH may also be a study.
"""

import logging
from dataclasses import replace
from pathlib import Path

from dyadscope.behaviour.activitynet import read_codings, read_entries
from dyadscope.behaviour.evaluation import ap_figures
from dyadscope.behaviour.events import Events
from dyadscope.errors import require
from dyadscope.metrics.ap import THRESHOLDS, match
from dyadscope.reports.behaviour_tables import ap_table
from dyadscope.spans import as_spans
from dyadscope.storage import to_json
from experiments.arguments import command_parser

log = logging.getLogger("dyadscope")


def main(args: list[str]) -> None:
    parser = command_parser("score", __doc__)
    parser.add_argument("truth", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--json", action="store_true", help="print JSON, with null for an undefined figure")
    parser.add_argument("--tiou", type=float, nargs="+", default=THRESHOLDS, help="the t-IoU thresholds")
    parser.add_argument("--subset", help="score only the recordings of this subset of TRUTH")
    parser.add_argument("--all-time", action="store_true", help="take no account of `ignore` spans")
    options = parser.parse_args(args)
    require(all(0 < tiou <= 1 for tiou in options.tiou), "Each --tiou must be above 0 and at most 1.")

    path = options.truth / "annotations.json" if options.truth.is_dir() else options.truth
    truth, other, entries = read_codings(path), read_codings(options.other), read_entries(path)
    require(truth.keys() & other.keys(), f"{path} and {options.other} share no recording. Check the names.")
    subsets = (
        {options.subset} if options.subset else {entries[name].get("subset") for name in truth.keys() & other}
    )
    truth = {name: coding for name, coding in truth.items() if entries[name].get("subset") in subsets}
    require(truth, f"{path} has no recording in the subset {options.subset!r}.")
    if missing := truth.keys() - other.keys():
        log.warning(
            f"notice: recordings absent from {options.other} count as having no detections: {len(missing)}."
        )
    if options.all_time:
        truth = {name: replace(coding, ignore=as_spans()) for name, coding in truth.items()}

    found: dict[str, Events] = {name: coding.events for name, coding in other.items()}
    people = [str(entries[name].get("subject") or name) for name in sorted(truth)]
    figures = ap_figures(match(truth, found, options.tiou), people, options.tiou)
    if options.json:
        keys = [str(tiou) for tiou in options.tiou]
        result = {
            "recordings": len(truth),
            "mAP": {key: figures["mAP"][key].value for key in keys},
            "mean_mAP": figures["mAP"]["mean"].value,
            "AP": {label: {key: row[key].value for key in keys} for label, row in figures["AP"].items()},
            "intervals": figures,
        }
        print(to_json(result), end="")
    else:
        print(
            ap_table(
                f"Average precision on {len(truth)} recordings, with 95 % intervals over people", figures, {}
            )
        )
