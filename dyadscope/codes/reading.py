"""Any coding file, by its suffix or its header."""

from pathlib import Path

from dyadscope import limits
from dyadscope.codes import intervals
from dyadscope.codes.formats import FORMATS, LAYOUTS, Format
from dyadscope.codes.observations import Observation
from dyadscope.errors import InputError
from dyadscope.spelling import composed
from dyadscope.tables import ColumnMap, NoHeaderError, read_tables


def read_codes(path: Path | str, mapping: ColumnMap | None = None) -> list[Observation]:
    """Each observation in the file, with its sound events in time order and its faults beside them."""
    path, mapping = Path(path), mapping or ColumnMap()
    mapping.allow(intervals.ROLES)
    limits.require_file(path, limits.CODES_BYTES)
    read = FORMATS.get(path.suffix.lower(), Format()).read
    observations = list(map(_with_composed_accents, read(path))) if read else _read_tables(path, mapping)
    for observation in observations:
        observation.codes.sort(key=lambda code: (code.start, code.end, code.track, code.label))
    return observations


def _read_tables(path: Path, mapping: ColumnMap) -> list[Observation]:
    if mapping.columns:
        return intervals.read(mapping.read(path), mapping)
    try:
        tables = read_tables(path, *(header for layout in LAYOUTS for header in layout.HEADERS))
    except NoHeaderError:
        raise InputError(
            f"{path}: no header of a coding file was found, such as label,start_s,end_s or that of an export "
            "from Observer XT or BORIS. Name the columns for start, end and label, and the unit of time: "
            "with --columns and --unit, or in study.yaml."
        ) from None
    return [
        observation
        for table in tables
        for observation in next(layout for layout in LAYOUTS if layout.fits(table)).read(table, mapping)
    ]


def _with_composed_accents(observation: Observation) -> Observation:
    observation.name, observation.title = composed(observation.name), composed(observation.title)
    if any(text != composed(text) for pair in {code[:2] for code in observation.codes} for text in pair):
        observation.codes = [
            code._replace(track=composed(code.track), label=composed(code.label))
            for code in observation.codes
        ]
    return observation
