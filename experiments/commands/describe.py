"""Describe a gaze study: the paper's Figures 2 to 5 and data quality, as one page and as CSV.

Where there are videos or landmarks, alignment/ gets a picture for each participant, with the regions and
the gaze drawn on sample frames. Those pictures show faces; the page does not.
"""

from pathlib import Path

from dyadscope.errors import require
from experiments.arguments import command_parser


def main(args: list[str]) -> None:
    parser = command_parser("describe", __doc__)
    parser.add_argument("study", type=Path, help="the study's folder")
    parser.add_argument("--out", type=Path, help="the folder to write; by default runs/<study>-description")
    parser.add_argument("--frames", type=int, default=5, help="in each alignment picture; 0 for no pictures")
    parser.add_argument("--cache", type=Path, help="where to keep the faces found in videos")
    options = parser.parse_args(args)
    out = options.out or Path("runs") / f"{options.study.resolve().name}-description"
    require(0 <= options.frames <= 50, "Give --frames from 0 to 50.")

    from dyadscope.gaze.evaluation.quality import by_group
    from dyadscope.gaze.report.description_folder import describe, warnings_of

    study = describe(options.study, out, options.frames, options.cache)
    print(*(f"{warning}\n" for warning in warnings_of(study)), by_group(study), sep="\n")
    if any(out.glob("alignment/*.jpg")):
        print(f"Alignment pictures: {out / 'alignment'}")
    print(f"Report: {out / 'report.html'}")
