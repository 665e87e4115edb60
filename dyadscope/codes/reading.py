"""Any coding file, by its suffix or its header."""

from pathlib import Path

from dyadscope import limits
from dyadscope.codes import boris, datavyu, elan, intervals, logs
from dyadscope.codes.observations import Observation
from dyadscope.errors import InputError
from dyadscope.tables import ColumnMap, NoHeaderError, Table, read_tables, workbooks

_PROJECTS = {".boris": boris.read, ".eaf": elan.read, ".opf": datavyu.read}
SUFFIXES = (*_PROJECTS, ".csv", ".tsv", ".txt", *workbooks.SUFFIXES)


def read_codes(path: Path, mapping: ColumnMap | None = None) -> list[Observation]:
    """Each observation in the file, with its sound events in time order and its faults beside them."""
    mapping = mapping or ColumnMap()
    mapping.allow(intervals.ROLES)
    limits.require_file(path, limits.CODES_BYTES)
    if read := _PROJECTS.get(path.suffix.lower()):
        observations = read(path)
    elif mapping.columns:
        observations = intervals.read(mapping.read(path), mapping)
    else:
        observations = [one for table in _tables(path) for one in _read_table(table, mapping)]
    for observation in observations:
        observation.codes.sort(key=lambda code: (code.start, code.end, code.track, code.label))
    return observations


def _tables(path: Path) -> list[Table]:
    try:
        return read_tables(path, *logs.HEADERS, *intervals.HEADERS)
    except NoHeaderError:
        raise InputError(
            f"{path}: no header of a coding file was found, such as label,start_s,end_s or that of an export "
            "from Observer XT or BORIS. Name the columns for start, end and label, and the unit of time."
        ) from None


def _read_table(table: Table, mapping: ColumnMap) -> list[Observation]:
    """A lab's own variables can give an export the other kind's header too, so the cells decide."""
    has_intervals = any(all(map(table.has, header)) for header in intervals.HEADERS)
    is_log = any(all(map(table.has, header)) for header in logs.HEADERS)
    reader = logs if is_log and (not has_intervals or logs.has_edges(table)) else intervals
    return reader.read(table, mapping)
