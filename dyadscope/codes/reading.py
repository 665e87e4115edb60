"""Reading any coding file, recognised by its suffix or its header."""

from collections import Counter
from pathlib import Path

from dyadscope import limits
from dyadscope.codes import event_tables as intervals
from dyadscope.codes import provenance
from dyadscope.codes.exports import own_columns
from dyadscope.codes.formats import FORMATS, FROM_ZERO, LAYOUTS, Format
from dyadscope.codes.observations import Observation
from dyadscope.errors import InputError
from dyadscope.io.spelling import composed
from dyadscope.io.tables import ColumnMap, NoHeaderError, Table, read_tables


def read_codes(path: Path | str, mapping: ColumnMap | None = None) -> list[Observation]:
    """Read each observation, with its valid events in time order and its invalid ones as faults."""
    path, mapping = Path(path), mapping or ColumnMap()
    mapping.allow(intervals.ROLES)
    limits.require_file(path, limits.CODES_BYTES)
    read = FORMATS.get(path.suffix.lower(), Format()).read
    if read:
        observations, exported = list(map(_with_composed_accents, read(path))), False
    else:
        tables = _tables(path, mapping)
        observations = _named_by_sheet([(table, _read_table(table, mapping)) for table in tables])
        exported = not (len(tables) == 1 and intervals.holds_precodes(tables[0]))
        if not exported:
            observations = provenance.with_summary(observations, path)
        else:
            observations = provenance.with_review(observations, path)
            exported = not any(one.listed for one in observations)
    provenance.mark_offsets(observations, path)
    provenance.mark_corrected(observations, path, exported)
    for observation in observations:
        observation.codes.sort(key=lambda code: (code.start, code.end, code.track, code.label))
        if observation.by_model and (exported or path.suffix.lower() in FROM_ZERO):
            observation.from_zero = all(code.start >= 0 for code in observation.codes)
    return observations


def _tables(path: Path, mapping: ColumnMap) -> list[Table]:
    if mapping.columns:
        return mapping.read_sheets(path)
    try:
        return read_tables(path, *(header for layout in LAYOUTS for header in layout.HEADERS))
    except NoHeaderError:
        raise _no_header(path) from None


def _read_table(table: Table, mapping: ColumnMap) -> list[Observation]:
    if mapping.columns:
        return intervals.read(table, mapping)
    table = own_columns(table)
    for layout in LAYOUTS:
        if layout.fits(table):
            return layout.read(table, mapping)
    raise _no_header(table.source)


def _no_header(source: object) -> InputError:
    return InputError(
        f"{source}: no header of a coding file was found, such as label,start_s,end_s or that of an export "
        "from Observer XT or BORIS. Name the columns for start, end and label, and the unit of time: "
        "with --columns and --unit, or in study.yaml."
    )


def _named_by_sheet(sheets: list[tuple[Table, list[Observation]]]) -> list[Observation]:
    """In a workbook with several sheets, add the sheet's name to unnamed or duplicate observations."""
    if len(sheets) == 1:
        return sheets[0][1]
    uses = Counter((one.name, one.coder) for _, observations in sheets for one in observations if one.name)
    is_shared = any(count > 1 for count in uses.values())
    named = []
    for table, observations in sheets:
        for observation in observations or [Observation(table.source)]:
            if not observation.name or is_shared:
                observation.name = "_".join(filter(None, [table.sheet, observation.name]))
            named.append(observation)
    return named


def _with_composed_accents(observation: Observation) -> Observation:
    observation.name, observation.title = composed(observation.name), composed(observation.title)
    if any(text != composed(text) for pair in {code[:2] for code in observation.codes} for text in pair):
        observation.codes = [
            code._replace(track=composed(code.track), label=composed(code.label))
            for code in observation.codes
        ]
    return observation
