"""Compare two runs on the same test people.

Gives each metric for both runs, and B minus A with a paired 95 % interval over people.
"""

from pathlib import Path

from dyadscope.io.storage import to_json
from experiments import api, from_run
from experiments.arguments import add_run_options, command_parser


def main(args: list[str]) -> None:
    parser = command_parser("compare", __doc__)
    parser.add_argument("a", type=Path, metavar="RUN_A", help="a finished run")
    parser.add_argument("b", type=Path, metavar="RUN_B", help="another of the same task")
    parser.add_argument("--study", type=Path, help="the study to compare them on; by default their own")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    add_run_options(parser)
    options = parser.parse_args(args)
    a, b = (api.open_run(folder, options.trust_files) for folder in (options.a, options.b))
    results = from_run.compare(a, b, options.study, options.cache)
    print(to_json(results.metrics) if options.json else results.summary, end="")
