"""Describe a study's recordings, as one page and as CSV.

For behaviour, it needs no codes: how much of the time the child and the adult are seen, and whether there is
sound. It fills the cache that training uses, and faces/ gets a picture of the chosen faces in each video.

For gaze: the paper's Figures 2 to 5 and data quality. Where there are videos or landmarks, alignment/ gets a
picture for each participant, with the regions and the gaze drawn on sample frames.

Those pictures show faces; the page does not.
"""

from pathlib import Path

from dyadscope.errors import Problems, require
from experiments.arguments import command_parser
from experiments.task import task_of_study


def main(args: list[str]) -> None:
    parser = command_parser("describe", __doc__)
    parser.add_argument("study", type=Path, help="the study's folder")
    parser.add_argument("--out", type=Path, help="the folder to write; by default runs/<study>-description")
    parser.add_argument("--frames", type=int, default=5, help="in each picture; 0 for no pictures")
    parser.add_argument("--cache", type=Path, help="where to keep what is found in videos")
    options = parser.parse_args(args)
    out = options.out or Path("runs") / f"{options.study.resolve().name}-description"
    require(0 <= options.frames <= 50, "Give --frames from 0 to 50.")

    problems = Problems()
    said = task_of_study(options.study).describe(options.study, out, options.frames, options.cache, problems)
    print(*said, f"Report: {out / 'report.html'}", sep="\n")
    problems.raise_errors()
