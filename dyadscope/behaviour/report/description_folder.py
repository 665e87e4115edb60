"""The folder that `dyadscope describe` writes for a behaviour study: a page, a table, and faces."""

from dataclasses import astuple, fields
from pathlib import Path

from dyadscope.behaviour.description import Row, describe
from dyadscope.behaviour.loading import inspect_study
from dyadscope.behaviour.study import Needs
from dyadscope.errors import Problems
from dyadscope.faces.pictures import contact_sheet, stills_of
from dyadscope.faces.sightings import Sightings
from dyadscope.features.face_question import PICTURE
from dyadscope.io.cache import default_cache, writable_cache
from dyadscope.io.outputs import Outputs, file_stem, path_input
from dyadscope.io.storage import within
from dyadscope.io.tables.writing import csv_text
from dyadscope.media.probe import probe
from dyadscope.media.source import MAIN_VIDEO
from dyadscope.reports.blocks import SIMULATED, ReportTable, Section
from dyadscope.reports.page import render_page

_KEY = (
    "Shares are of each file's length. Others seen are faces that count as neither the child's nor the "
    "adult's: passers-by, pictures and false detections. Blank is a picture of one colour, or ready-made "
    "features that are all 0. Sound is the time that is not muted, and above background the time that is "
    "10 dB louder than the quietest tenth. Loud dB is the 99th centile of the level, from full scale."
)


def write_description(
    root: Path, out: Path, frames: int, cache: Path | None, problems: Problems
) -> list[str | ReportTable]:
    """Describe the study's good recordings, with `frames` in each picture, and give what to print."""
    outputs, page, sheet = Outputs(out, [path_input(root, out)]), out / "report.html", out / "quality.csv"
    outputs.require_replaceable([page, sheet])
    folder, cache = within(out, out / "faces"), cache or default_cache(root)
    study = inspect_study(root, problems, Needs.INPUTS)
    found = describe(study.recordings, cache, problems)

    files, warnings = {}, [SIMULATED] * study.simulated
    if found.question and frames:
        files[out / PICTURE] = found.question.picture()
        warnings.append(found.question.text(out / PICTURE))
    elif found.question:
        warnings.append(found.question.ask(writable_cache(cache)))
    warnings += [*study.notices, *found.warnings]
    for row, source, sightings, dyad in found.cameras if frames else ():
        with problems.collect():
            people = {"child": dyad.child, "adult": dyad.adult}
            stills = stills_of(probe(source.path), Sightings.load(sightings), people, frames)
            name = row.recording if row.source == MAIN_VIDEO else f"{row.recording} {row.source}"
            files[folder / f"{file_stem(name)}.jpg"] = contact_sheet(stills)
    where = [f"Pictures of the chosen faces: {folder}"] * any(path.parent == folder for path in files)

    columns = [field.name for field in fields(Row)]
    rows = [[round(cell, 4) if type(cell) is float else cell for cell in astuple(row)] for row in found.rows]
    used = [at for at in range(len(columns)) if any(row[at] is not None for row in rows)]
    headings = [columns[at].replace("_", " ").replace("db", "dB") for at in used]
    table = ReportTable("Each file", headings, [[row[at] for at in used] for row in rows], digits=2)
    sections = [Section("What is seen and heard", [table, _KEY, *["faces/ shows who is who."] * len(where)])]
    title = f"Recordings: {root.resolve().name}"
    files[sheet] = csv_text(columns, rows).encode()
    files[page] = render_page(title, [*problems.errors, *warnings], sections).encode()
    # Earlier pictures go, so that none outlasts its recording's place in the study.
    outputs.write(files, obsolete=outputs.removable({*folder.glob("*.jpg"), out / PICTURE} - {*files}))
    return [*(f"{warning}\n" for warning in warnings), table, *where]
