"""List every problem of a study, then what it holds."""

import importlib
import sys
from pathlib import Path

from dyadscope.errors import InputError, Problems
from dyadscope.folders import find
from experiments.arguments import command_parser

# The file that marks each kind of study.
_CHECKERS = {
    "annotations.json": "dyadscope.behaviour.checking",
    "recordings.csv": "dyadscope.behaviour.checking",
    "participants.csv": "dyadscope.gaze.checking",
}


def main(args: list[str]) -> None:
    parser = command_parser("check", __doc__)
    parser.add_argument("study", type=Path, help="the study's folder")
    root = parser.parse_args(args).study
    checker = next((module for marker, module in _CHECKERS.items() if find(root, marker).exists()), None)
    if checker is None:
        raise InputError(
            f"{root} is not a study. Name a folder that holds one of: {', '.join(_CHECKERS)}. "
            "For a folder of videos and coding files, run `dyadscope draft` first."
        )

    problems, summary = Problems(), []
    with problems.collect():
        summary = importlib.import_module(checker).check(root, problems)
    for kind, messages in (("error", problems.errors), ("notice", problems.notices)):
        for message in messages:
            print(f"{kind}: {message}", file=sys.stderr)
    for block in summary:
        print(block)
    if problems.errors:
        raise InputError(f"{root} cannot be used yet. Fix the errors above: {len(problems.errors)} in all.")
