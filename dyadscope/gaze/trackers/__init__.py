"""Readers of gaze files. A new tracker is a module here, like `studio2`, and is found by itself.

Its HEADERS lists the sets of columns that mark its files, and KEEP the others that its `read` may use.
"""

import importlib
import pkgutil
from dataclasses import replace
from pathlib import Path

from dyadscope.errors import InputError, require
from dyadscope.gaze.samples import GazeSamples
from dyadscope.gaze.trackers import plain
from dyadscope.io.tables import ColumnMap, NoHeaderError, read_tables

_MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
FORMATS = [*(one for one in _MODULES if hasattr(one, "HEADERS") and one is not plain), plain]
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls")


def read_gaze(path: str | Path, mapping: ColumnMap | None = None) -> list[GazeSamples]:
    """Each recording in the file, in the file's order. There is at least one."""
    path, mapping = Path(path), mapping or ColumnMap()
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
            tracker = next(one for one in FORMATS if table.has_any(one.HEADERS))
            found = tracker.read(table, mapping.unit)
            sheet = table.source.removeprefix(f"{path}, sheet ") if len(tables) > 1 else ""
            recordings += [replace(one, sheet=sheet, recording=one.recording or sheet) for one in found]
    require(recordings, f"{path} holds no gaze samples. Export it again, with gaze data.")
    return recordings
