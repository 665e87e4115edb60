"""Draft a study from a folder of videos, sound and coding files.

Writes recordings.csv in the folder, and the code map, study.yaml, unless there is one. Edit both, then run
`dyadscope check`.
"""

import logging
from pathlib import Path

from dyadscope.behaviour.layouts.lab.drafting import draft_study
from dyadscope.codes.event_tables import ROLES
from experiments.arguments import command_parser
from experiments.table_options import add_table_options, column_map

log = logging.getLogger("dyadscope")


def main(args: list[str]) -> None:
    parser = command_parser("draft", __doc__)
    parser.add_argument("folder", type=Path, help="holds the videos and the codes, at any depth")
    add_table_options(parser, ROLES)
    options = parser.parse_args(args)
    for note in draft_study(options.folder, column_map(options)):
        log.warning(f"notice: {note}")
    print(f"Edit recordings.csv and study.yaml in {options.folder}, then run `dyadscope check`.")
