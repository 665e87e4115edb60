"""Apply a finished run to new recordings or participants.

No labels are needed. The suffix of --out picks the format.

For behaviour, .json holds ranked detections, and .csv, .boris, .eaf and .opf hold final bouts, with a summary
table and a list of spans to review beside them. All are on the coder's clock. A file that a person made or
changed is never overwritten.
"""

from pathlib import Path

from experiments import api
from experiments.arguments import add_run_options, command_parser
from experiments.task import task_of_run


def main(args: list[str]) -> None:
    parser = command_parser("predict", __doc__)
    parser.add_argument("run", type=Path, help="the folder that training wrote")
    parser.add_argument("inputs", type=Path, nargs="+", help="files, or a study")
    parser.add_argument("--out", type=Path, required=True, help="the file to write")
    parser.add_argument("--face", help="which is the child's, unless a study says (default: as in training)")
    add_run_options(parser)
    options = parser.parse_args(args)
    run = api.open_run(options.run, options.trust_files)
    if table := task_of_run(run).write_predictions(
        run, options.inputs, options.out, options.cache, options.face
    ):
        print(table)
