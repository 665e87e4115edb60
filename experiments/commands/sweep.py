"""Run a W&B sweep file on this machine, with no account.

Repeat the command to resume, or raise --count to add trials. OUT/results.csv has a row for each trial.
"""

from pathlib import Path

from dyadscope.errors import require
from experiments.arguments import command_parser
from experiments.sweeps import running
from experiments.sweeps.definition import Sweep
from experiments.sweeps.results import require_replaceable, write_results
from experiments.sweeps.search import DEFAULT_TRIALS, Search


def main(args: list[str]) -> None:
    parser = command_parser("sweep", __doc__)
    parser.add_argument("file", help="a sweep file, or `tal` or `fxs` for a shipped one")
    running.add_options(parser)
    parser.add_argument(
        "--count",
        type=running.positive,
        help=f"trials (default: the file's run_cap, or else the whole grid, or else {DEFAULT_TRIALS})",
    )
    parser.add_argument("--seed", type=int, default=0, help="of the search, not of training")
    options, passed = parser.parse_known_args(args)
    require(options.seed >= 0, "--seed starts from 0.")
    sweep = Sweep.named(options.file)
    search = Search(sweep, options.count, options.seed)
    with running.runner_for(search, f"sweep-{Path(options.file).stem}", options, passed) as runner:
        require_replaceable(sweep, runner.folder.trials(), runner.folder.path)
        write_results(sweep, runner.run(), runner.folder.path)
