"""The options of the commands that read codings outside a study."""

import argparse
from pathlib import Path

from dyadscope.behaviour.evaluation.codings import CodingReader
from dyadscope.codes.event_tables import ROLES
from experiments.table_options import add_table_options, column_map


def add_coding_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--map", type=Path, metavar="YAML", help="a code map for coding files, as in study.yaml"
    )
    parser.add_argument(
        "--window",
        type=float,
        nargs=2,
        metavar=("START", "END"),
        help="the seconds that coding files cover, on the coder's clock",
    )
    add_table_options(parser, ROLES)


def coding_reader(options: argparse.Namespace) -> CodingReader:
    return CodingReader(options.map, column_map(options), options.window, needs_second=False)
