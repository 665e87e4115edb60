"""The folder that `dyadscope describe` writes: tables, a page, and pictures of the alignment."""

from pathlib import Path

from dyadscope.gaze.evaluation.description import TABLES, Description
from dyadscope.gaze.evaluation.quality import quality_notices
from dyadscope.gaze.loading import load_study, recordings_of
from dyadscope.gaze.report.alignment import alignment_picture
from dyadscope.gaze.report.description import sections
from dyadscope.gaze.study import GazeStudy
from dyadscope.io.outputs import Outputs, file_stem, path_input
from dyadscope.io.storage import within
from dyadscope.reports.blocks import SIMULATED
from dyadscope.reports.page import render_page


def describe(
    root: str | Path, out: str | Path, frames: int = 5, cache: str | Path | None = None
) -> GazeStudy:
    """Describe the study at `root` in the folder `out`, with `frames` in each alignment picture."""
    root, out, cache = Path(root), Path(out), Path(cache) if cache else None
    outputs, page = Outputs(out, [path_input(root, out)]), out / "report.html"
    outputs.require_replaceable([page, out / "quality.csv"])
    folder = within(out, out / "alignment")
    study = load_study(root, cache)
    pictures = {
        name: folder / f"{file_stem(name)}.jpg"
        for name, sequence in study.sequences.items()
        if frames and sequence.face is not None
    }
    outputs.require_replaceable(pictures.values())

    description = Description(study)
    files = {out / f"{table}.csv": content for table, content in description.tables().items()}
    title = f"Gaze: {root.resolve().name}"
    files[page] = render_page(title, warnings_of(study), sections(description)).encode()
    # Earlier pictures all go now, so that none outlasts its participant's place in the study.
    earlier = {*(out / f"{table}.csv" for table in TABLES), *folder.glob("*.jpg")} - {*files}
    leftovers = outputs.removable(earlier - {*pictures.values()})
    outputs.write(files, obsolete=[*leftovers, *pictures.values()])
    for entry, recording in recordings_of(root, cache) if pictures else ():
        if path := pictures.get(entry.name):
            outputs.write(
                {path: alignment_picture(recording, study.participants[entry.name].sequence, frames)}
            )
    return study


def warnings_of(study: GazeStudy) -> list[str]:
    return [SIMULATED] * study.simulated + [*study.notices, *quality_notices(study)]
