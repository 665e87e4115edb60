"""The options with which a user describes a table that dyadscope does not know."""

import argparse
from collections.abc import Sequence

from dyadscope.io.tables import ColumnMap
from dyadscope.io.tables.table import SECONDS_IN


def add_table_options(parser: argparse.ArgumentParser, roles: Sequence[str]) -> None:
    parser.add_argument(
        "--columns",
        metavar="ROLE=COLUMN,...",
        help=f"by name, or by number from 1 if there is no header. Roles: {', '.join(roles)}",
    )
    parser.add_argument("--unit", choices=SECONDS_IN, help="of the times, where the file does not state it")


def column_map(options: argparse.Namespace) -> ColumnMap:
    return ColumnMap.of_options(options.columns, options.unit)
