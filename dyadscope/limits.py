"""How large and how deeply nested other people's files may be. Each limit is far above real use."""

import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from dyadscope.errors import InputError, require

MB = 1 << 20
JSON_BYTES = 2048 * MB
YAML_BYTES = MB  # also with its aliases written out
XML_BYTES = 100 * MB
TABLE_BYTES = 16384 * MB  # a tracker's export
CODES_BYTES = 1024 * MB
FEATURE_BYTES = 16384 * MB
WORKBOOK_BYTES = 2048 * MB  # unpacked, and also with its shared texts written out
DATAVYU_BYTES = 100 * MB  # unpacked
ZIP_RATIO = 200  # real files shrink 5 to 30 times
SHEET_CELLS = 100_000_000  # in the rectangle around a sheet's cells; the workbook library's own limit
SPARSE_CELLS = 10_000_000  # in a table that has more cells than its file has bytes
DEPTH = 64
CHANNELS = 65_536
NAME_CHARACTERS = 1000  # of a behaviour or a recording
RECORDING_S = 1_000_000


def require_file(path: Path, max_bytes: int) -> None:
    """A pipe or a device, which a link in a study could name, might never end."""
    try:
        status = path.stat()
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Check the path.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}. Check the path.") from None
    require(stat.S_ISREG(status.st_mode), f"{path} is not a file. Check the path.")
    require_size(status.st_size, max_bytes, path)


def require_size(size: int, max_bytes: int, what: object) -> None:
    require(
        size <= max_bytes,
        f"{what} is over the limit of {max_bytes // MB:,} MB. Check that it is the right file, or split it.",
    )


def require_dense(cells: int, size: int, source: object) -> None:
    """Empty cells take memory too, and a file need not spell them out."""
    require(
        cells <= max(SPARSE_CELLS, size),
        f"{source} spans over {SPARSE_CELLS:,} cells, the limit for a table that is nearly empty. "
        "Delete stray cells and empty rows.",
    )


def require_shallow(root: Any, children: Callable[[Any], Iterable[Any]], source: object) -> None:
    level = [root]
    for _ in range(DEPTH + 1):
        level = [child for node in level for child in children(node)]
    if level:
        raise too_deep(source)


def too_deep(source: object) -> InputError:
    return InputError(
        f"{source} is nested past the limit of {DEPTH} levels. Check that it is the right file."
    )
