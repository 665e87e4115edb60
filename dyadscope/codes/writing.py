"""Pre-codes in the format that a suffix names."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from dyadscope.codes import boris, datavyu, elan
from dyadscope.codes.intervals import MODEL_COLUMNS
from dyadscope.codes.precodes import PreCodes, Scheme
from dyadscope.errors import require
from dyadscope.tables import csv_text

_ONE_VIDEO = (".eaf", ".opf")


def bouts_csv(recordings: Sequence[PreCodes]) -> str:
    rows = [
        (item.name, label, round(start + item.offset, 6), round(end + item.offset, 6), round(score, 6))
        for item in recordings
        for label, start, end, score in item.bouts.in_time_order().rows()
    ]
    return csv_text(MODEL_COLUMNS, rows)


RENDERERS: dict[str, Callable[[Sequence[PreCodes], Scheme, Path], bytes]] = {
    ".csv": lambda recordings, scheme, path: bouts_csv(recordings).encode(),
    ".boris": boris.render,
    ".eaf": elan.render,
    ".opf": datavyu.render,
}


def precode_paths(out: Path, names: Sequence[str]) -> dict[str, Path]:
    """Each recording's file. Where a format holds one video and there are several, each gets `out-name`."""
    if out.suffix.lower() not in _ONE_VIDEO or len(names) == 1:
        return dict.fromkeys(names, out)
    paths = {name: out.with_stem(out.stem + "-" + re.sub(r'[\\/:*?"<>|\0]', "_", name)) for name in names}
    distinct = len({path.name.casefold() for path in paths.values()}) == len(paths)
    require(distinct, f"{out}: two recordings' names would give one file name. Rename one of them.")
    return paths


def render_precodes(out: Path, recordings: Sequence[PreCodes], scheme: Scheme) -> dict[Path, bytes]:
    """The content of each file."""
    printable = all(label.isprintable() for label in scheme.behaviours)
    require(printable, f"{out}: a behaviour's name holds a control character. Rename it, and train again.")
    paths, grouped = precode_paths(out, [item.name for item in recordings]), dict[Path, list[PreCodes]]()
    for item in recordings:
        grouped.setdefault(paths[item.name], []).append(item)
    return {path: RENDERERS[out.suffix.lower()](items, scheme, path) for path, items in grouped.items()}
