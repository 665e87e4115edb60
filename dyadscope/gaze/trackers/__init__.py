"""Readers of gaze files. A new tracker is a module with HEADERS, KEEP and `read`, listed in FORMATS."""

from pathlib import Path
from types import ModuleType

from dyadscope.errors import InputError, require
from dyadscope.gaze.samples import GazeSamples
from dyadscope.gaze.trackers import plain, pro_lab, studio2, studio3
from dyadscope.tables import ColumnMap, NoHeaderError, read_tables

FORMATS: tuple[ModuleType, ...] = (pro_lab, studio3, studio2, plain)
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


def read_gaze(path: Path, mapping: ColumnMap | None = None) -> list[GazeSamples]:
    """Each recording in the file, in the file's order. There is at least one."""
    mapping = mapping or ColumnMap()
    mapping.allow(plain.ROLES)
    if mapping.columns:
        recordings = plain.read_mapped(mapping.read(path), mapping)
    else:
        headers = [header for tracker in FORMATS for header in tracker.HEADERS]
        try:
            tables = read_tables(path, *headers, keep=[name for tracker in FORMATS for name in tracker.KEEP])
        except NoHeaderError:
            raise InputError(
                f"{path}: no header of a gaze file was found. A plain file has time_s, and x,y or region; "
                "a Tobii export needs its timestamp and the gaze point on the screen. For any other, "
                "name the columns for time, x and y, and the unit of time."
            ) from None
        recordings = []
        for table in tables:
            tracker = next(one for one in FORMATS if any(all(map(table.has, names)) for names in one.HEADERS))
            recordings += tracker.read(table, mapping.unit)
    require(recordings, f"{path} holds no gaze samples. Export it again, with gaze data.")
    return recordings
