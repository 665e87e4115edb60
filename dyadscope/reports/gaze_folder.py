"""The folder that `dyadscope describe` writes: tables, a page, and pictures of the alignment."""

import re
from pathlib import Path
from urllib.parse import quote

from dyadscope.gaze.description import TABLES, Description
from dyadscope.gaze.loading import load_study, recordings_of
from dyadscope.gaze.quality import quality_notices
from dyadscope.gaze.study import GazeStudy
from dyadscope.reports.blocks import SIMULATED
from dyadscope.reports.gaze_alignment import write_alignment
from dyadscope.reports.gaze_description import sections
from dyadscope.reports.page import write_page
from dyadscope.runs import holding
from dyadscope.storage import write_text

_MARKER = ".description"  # of a folder that may be written again


def describe(
    root: str | Path, out: str | Path, frames: int = 5, cache: str | Path | None = None
) -> GazeStudy:
    """Describe the study at `root` in the folder `out`, with `frames` in each alignment picture."""
    root, out, cache = Path(root), Path(out), Path(cache) if cache else None
    study = load_study(root, cache)
    description = Description(study)
    with holding(out, _MARKER, "description", "--out"):
        write_text(out / _MARKER, "")
        # Nothing of an earlier description stays, least of all pictures of someone who has left the study.
        tables = (out / f"{table}.csv" for table in TABLES)
        for path in [out / "report.html", *tables, *out.glob("alignment/*.jpg")]:
            path.unlink(missing_ok=True)
        description.write_tables(out)
        write_page(
            out / "report.html", f"Gaze: {root.resolve().name}", warnings_of(study), sections(description)
        )
        if frames and any(sequence.face is not None for sequence in study.sequences.values()):
            for entry, recording in recordings_of(root, cache):
                if recording.needs_face:
                    path = out / "alignment" / f"{_stem(entry.name)}.jpg"
                    write_alignment(path, recording, study.participants[entry.name].sequence, frames)
    return study


def warnings_of(study: GazeStudy) -> list[str]:
    return [SIMULATED] * study.simulated + [*study.notices, *quality_notices(study)]


def _stem(name: str) -> str:
    """The name, with all that a file system could take for more than text written as in a URL."""
    return re.sub(r"[^\w .-]", lambda match: quote(match[0], safe=""), name)
