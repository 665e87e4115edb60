"""Apply a finished run to new recordings or participants.

No labels are needed. The suffix of --out picks the format.

For behaviour, .json holds ranked detections, and .csv, .boris, .eaf and .opf hold final bouts on the
coder's clock, with a summary table and a list of spans to review beside them. A file that a person made or
changed is never overwritten.
"""

import importlib
from pathlib import Path

from dyadscope.runs import Run
from experiments.arguments import command_parser


def main(args: list[str]) -> None:
    parser = command_parser("predict", __doc__)
    parser.add_argument("run", type=Path, help="the folder that training wrote")
    parser.add_argument("inputs", type=Path, nargs="+", help="files, or a study")
    parser.add_argument("--out", type=Path, required=True, help="the file to write")
    parser.add_argument("--cache", type=Path, help="where to keep what is extracted from videos")
    options = parser.parse_args(args)
    run = Run.open_finished(options.run)
    predict = importlib.import_module(f"experiments.{run.manifest['task']}.predict").predict
    predict(run, options.inputs, options.out, options.cache)
