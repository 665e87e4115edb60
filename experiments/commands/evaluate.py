"""Test a finished run on another study.

Writes report.html, metrics.json, summary.txt and predictions.csv. The people whom the run was trained on are
left out, and so are the behaviours or groups that the run and the study do not share. The report names them.
"""

from pathlib import Path

from experiments import api, from_run
from experiments.arguments import add_run_options, command_parser


def main(args: list[str]) -> None:
    parser = command_parser("evaluate", __doc__)
    parser.add_argument("run", type=Path, help="the folder that training or `export` wrote")
    parser.add_argument("study", type=Path, help="a study with codes or groups")
    parser.add_argument("--out", type=Path, help="the folder to write; by default runs/RUN-on-STUDY")
    add_run_options(parser)
    options = parser.parse_args(args)
    run, study = api.open_run(options.run, options.trust_files), options.study
    out = options.out or Path("runs", f"{run.folder.resolve().name}-on-{study.resolve().name}")
    print(f"{from_run.evaluate(run, study, out, options.cache).summary}Report: {out / 'report.html'}")
