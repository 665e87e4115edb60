"""The argument parser of the commands that do not train."""

import argparse
from pathlib import Path
from typing import NoReturn

from dyadscope.errors import InputError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\n{self.format_usage().rstrip()}")


def command_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    return _Parser(
        prog=f"dyadscope {name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """The options of every command that applies a finished run."""
    parser.add_argument("--cache", type=Path, help="where to keep what is extracted from videos")
    parser.add_argument(
        "--trust_files", action="store_true", help="import a backbone class that the run names"
    )
