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
WORKBOOK_BYTES = 2048 * MB  # unpacked
DATAVYU_BYTES = 100 * MB  # unpacked
DEPTH = 64
CHANNELS = 65_536
NAME_CHARACTERS = 1000  # of a behaviour or a recording
RECORDING_S = 1_000_000


def require_file(path: Path, max_bytes: int) -> None:
    """Require a regular file of at most `max_bytes`. A pipe or a device might never end."""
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


def require_shallow(root: Any, children: Callable[[Any], Iterable[Any]], source: object) -> None:
    """Require a tree to be at most DEPTH levels deep."""
    level = [root]
    for _ in range(DEPTH + 1):
        level = [child for node in level for child in children(node)]
    if level:
        raise too_deep(source)


def too_deep(source: object) -> InputError:
    return InputError(
        f"{source} is nested past the limit of {DEPTH} levels. Check that it is the right file."
    )
