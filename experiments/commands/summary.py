"""Print a row for each recording and behaviour: count, total, proportion, rate, mean bout and latency.

Only codable time counts. A behaviour that did not occur has a count of 0; one that could not be coded has
empty cells. `coded_by` says whether a person, a person from pre-codes, or the model alone made the codes.
"""

import logging
from pathlib import Path

from dyadscope.behaviour.evaluation.measures import SUMMARY_COLUMNS, summary_rows
from dyadscope.errors import require
from dyadscope.io.tables import column_key, print_csv
from dyadscope.reports.blocks import SIMULATED
from experiments.arguments import command_parser
from experiments.coding_options import add_coding_options, coding_reader

log = logging.getLogger("dyadscope")

_COLUMNS = ["recording", "subject", *SUMMARY_COLUMNS, "coded_by"]


def main(args: list[str]) -> None:
    parser = command_parser("summary", __doc__)
    parser.add_argument("source", type=Path, help="a study, or a coding file")
    add_coding_options(parser)
    options = parser.parse_args(args)
    reader = coding_reader(options)
    (codings,) = reader.read(options.source)
    for notice in [SIMULATED] * codings.simulated + reader.problems.notices:
        log.warning(f"notice: {notice}")

    recordings = list(codings.recordings.values())
    covariates = list(dict.fromkeys(name for item in recordings for name in item.covariates))
    behaviours, points, rows = codings.behaviours, codings.points, []
    for item in recordings:
        require(
            not codings.ranked and not item.coding.events.is_ranking,
            f"{options.source} holds ranked detections, which overlap. Summarise the final bouts instead.",
        )
        require(
            item.coding.duration,
            f"{options.source}: the length of {item.name} is not known, and rates need it. Give "
            '--window START END for a coding file, or its "duration" in JSON, or list the file in a study.',
        )
        coded_by = item.coding.coded_by if item.is_coded or item.precoded else ""
        rows += [
            [item.name, item.subject, *row, coded_by, *map(item.covariates.get, covariates)]
            for row in summary_rows(item.coding, item.duration, behaviours, points)
        ]
    taken = set(map(column_key, _COLUMNS))
    print_csv(
        _COLUMNS + [f"{name} (study)" if column_key(name) in taken else name for name in covariates], rows
    )
