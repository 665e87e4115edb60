"""Copy a run for another lab, with nothing about its participants.

The copy holds the models, and what `predict`, `evaluate` and --from_run need. It has no names or digests of
people or recordings, no splits, predictions or results, and no name or path of the study.
"""

from pathlib import Path

from experiments import api
from experiments.arguments import command_parser


def main(args: list[str]) -> None:
    parser = command_parser("export", __doc__)
    parser.add_argument("run", type=Path, help="the folder that training wrote")
    parser.add_argument("out", type=Path, help="a new folder")
    options = parser.parse_args(args)
    api.export_run(options.run, options.out)
