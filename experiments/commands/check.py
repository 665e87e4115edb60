"""List every problem of a study, then what it holds."""

import sys
from collections.abc import Sequence
from pathlib import Path

from dyadscope.errors import InputError, Problems
from experiments.arguments import command_parser
from experiments.task import task_of_study


def main(args: list[str]) -> None:
    parser = command_parser("check", __doc__)
    parser.add_argument("study", type=Path, help="the study's folder")
    root = parser.parse_args(args).study
    task = task_of_study(root)
    problems = Problems()
    summary: Sequence[object] = []
    with problems.collect():
        summary = task.check(root, problems)
    for kind, messages in (("error", problems.errors), ("notice", problems.notices)):
        for message in messages:
            print(f"{kind}: {message}", file=sys.stderr)
    for block in summary:
        print(block)
    if problems.errors:
        raise InputError(f"{root} cannot be used yet. Fix the errors above: {len(problems.errors)} in all.")
