"""Describe a gaze study: the paper's Figures 2 to 5 and data quality, as one page and as CSV.

Where there are videos or landmarks, alignment/ gets a picture for each participant, with the regions and
the gaze drawn on sample frames. Those pictures show faces; the page does not.
"""

from pathlib import Path
from urllib.parse import quote

from dyadscope.errors import require
from experiments.arguments import command_parser

_MARKER = ".description"  # of a folder that may be written again


def main(args: list[str]) -> None:
    parser = command_parser("describe", __doc__)
    parser.add_argument("study", type=Path, help="the study's folder")
    parser.add_argument("--out", type=Path, help="the folder to write; by default runs/<study>-description")
    parser.add_argument("--frames", type=int, default=5, help="in each alignment picture; 0 for no pictures")
    parser.add_argument("--cache", type=Path, help="where to keep the faces found in videos")
    options = parser.parse_args(args)
    out = options.out or Path("runs") / f"{options.study.resolve().name}-description"
    require(0 <= options.frames <= 50, "Give --frames from 0 to 50.")
    require(
        not out.exists() or not any(out.iterdir()) or (out / _MARKER).exists(),
        f"{out} holds other files. Give --out a new folder.",
    )
    _describe(options.study, out, options.frames, options.cache)


def _describe(root: Path, out: Path, frames: int, cache: Path | None) -> None:
    from dyadscope.gaze.description import Description
    from dyadscope.gaze.loading import load_study, recordings_of
    from dyadscope.gaze.quality import by_group, quality_notices
    from dyadscope.reports.blocks import SIMULATED
    from dyadscope.reports.gaze_alignment import write_alignment
    from dyadscope.reports.gaze_description import sections
    from dyadscope.reports.page import write_page
    from dyadscope.storage import write_text

    study = load_study(root, cache)
    description = Description(study)
    write_text(out / _MARKER, "")
    description.write_tables(out)
    warnings = [SIMULATED] * study.simulated + [*study.notices, *quality_notices(study)]
    write_page(out / "report.html", f"Gaze: {root.resolve().name}", warnings, sections(description))
    print(*(f"{warning}\n" for warning in warnings), by_group(study), sep="\n")
    if frames and any(sequence.face is not None for sequence in study.sequences.values()):
        for name, recording in recordings_of(root, cache):
            if recording.needs_face:
                path = out / "alignment" / f"{quote(name, safe=' ')}.jpg"
                write_alignment(path, recording, study.participants[name].sequence, frames)
        print(f"Alignment pictures: {out / 'alignment'}")
    print(f"Report: {out / 'report.html'}")
