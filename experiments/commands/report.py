"""Write a finished run's report again, without training.

No other result changes. A report.html that may have been edited stays, and the new one is report.new.html.
"""

from pathlib import Path

from experiments import api
from experiments.arguments import add_run_options, command_parser


def main(args: list[str]) -> None:
    parser = command_parser("report", __doc__)
    parser.add_argument("run", type=Path, help="the folder that training wrote")
    parser.add_argument("--study", type=Path, help="the run's study, if it has moved")
    add_run_options(parser)
    options = parser.parse_args(args)
    print(
        api.rebuild_report(options.run, options.study, cache=options.cache, trust_files=options.trust_files)
    )
