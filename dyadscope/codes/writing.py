"""Writing pre-codes in the format that the file's suffix names."""

import re
from collections.abc import Sequence
from pathlib import Path

from dyadscope.codes.formats import FORMATS, FROM_ZERO
from dyadscope.codes.precodes import CodingScheme, PreCodes
from dyadscope.errors import listed, log_notices, require
from dyadscope.io.spelling import composed, require_writable

RENDERERS = {suffix: entry.render for suffix, entry in FORMATS.items() if entry.render}
_MAX_FILE_NAME = 255  # bytes


def precode_paths(out: Path, names: Sequence[str]) -> dict[str, Path]:
    """Each recording's file. Where a format holds one video and there are several, each gets `out-name`."""
    for name in names:
        require_writable(name, "a recording")
    if out.suffix.lower() not in FORMATS or not FORMATS[out.suffix.lower()].one_video or len(names) == 1:
        return dict.fromkeys(names, out)
    paths = {name: out.with_stem(out.stem + "-" + re.sub(r'[\\/:*?"<>|]', "_", name)) for name in names}
    distinct = len({composed(path.name).casefold() for path in paths.values()}) == len(paths)
    require(distinct, f"{out}: two recordings' names would give one file name. Rename one of them.")
    for name, path in paths.items():
        require(
            len(bytes(Path(path.name))) <= _MAX_FILE_NAME, f"{name} is too long for a file name. Shorten it."
        )
    return paths


def render_precodes(out: Path, recordings: Sequence[PreCodes], scheme: CodingScheme) -> dict[Path, bytes]:
    """The content of each file."""
    for label in scheme.behaviours:
        require_writable(label, "a behaviour")
    paths, grouped = precode_paths(out, [item.name for item in recordings]), dict[Path, list[PreCodes]]()
    for item in recordings:
        grouped.setdefault(paths[item.name], []).append(item)
    if out.suffix.lower() in FROM_ZERO and (early := [item.name for item in recordings if item.offset < 0]):
        log_notices(
            [
                f"{out} holds no time before 0 on the coder's clock, so the start of {listed(early)} is left "
                "uncoded. A .boris or .csv keeps it."
            ]
        )
    return {path: RENDERERS[out.suffix.lower()](items, scheme, path) for path, items in grouped.items()}
