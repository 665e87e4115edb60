"""Review the spans of a run's codes that are most worth a look, with a coding file in place of a person.

The run codes the study's uncoded recordings, and CODES answers on a share of their time. It counts as watched
throughout, outside its uncoded spans. DIR gets the final bouts and the reviewed spans, on the coder's clock.
"""

from pathlib import Path

from dyadscope.errors import require
from experiments import api
from experiments.arguments import add_run_options, command_parser
from experiments.coding_options import add_coding_options, coding_reader
from experiments.task import task_of_run


def main(args: list[str]) -> None:
    parser = command_parser("review", __doc__)
    parser.add_argument("study", type=Path, metavar="STUDY")
    parser.add_argument("--run", type=Path, required=True, help="the folder that train-tal wrote")
    parser.add_argument(
        "--replay", type=Path, required=True, metavar="CODES", help="any coding that score takes"
    )
    parser.add_argument("--share", type=float, default=0.2, help="of the time, to review (%(default)s)")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write to")
    add_run_options(parser)
    add_coding_options(parser)
    options = parser.parse_args(args)
    require(
        0 <= options.share <= 1, f"--share is {options.share:g}. Give it from 0 to 1, as 0.2 for a fifth."
    )
    run = api.open_run(options.run, options.trust_files)
    task = task_of_run(run)
    require(
        task.name == "tal", f"{run.folder} is a {task.kind} run, which has no codes. Name a behaviour run."
    )
    from experiments.tal.review import replay_review

    reader = coding_reader(options)
    print(
        *replay_review(run, options.study, options.replay, reader, options.share, options.out, options.cache),
        sep="\n",
    )
