"""Finding the study that a media or feature file belongs to."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from dyadscope import limits
from dyadscope.behaviour.loading import load_inputs, study_files
from dyadscope.behaviour.study import Recording
from dyadscope.errors import InputError
from dyadscope.io.folders import find
from dyadscope.io.text import read_text


def study_members(
    files: Sequence[Path], other_study: Path | None = None
) -> dict[Path, tuple[Path, list[Recording]]]:
    """For each file that a study lists: that study's folder, and the file's recordings in it.

    The folders above the file are tried, nearest first. So is `other_study`, whose videos may lie anywhere.
    """
    is_study = cache(study_files)
    candidates: dict[Path, list[Path]] = {}
    for file in files:
        above = [*Path(os.path.abspath(file)).parents, *file.resolve().parents]  # noqa: PTH100 (keeps links)
        for root in dict.fromkeys([*above, *filter(None, [other_study])]):
            if is_study(root):
                candidates.setdefault(root, []).append(file)

    members: dict[Path, tuple[Path, list[Recording]]] = {}
    for root, own in candidates.items():
        wanted = {file.resolve(): file for file in own if file not in members}
        for item in _recordings(root, list(wanted.values())) if wanted else ():
            paths = [source.path for source in item.sources.values()]
            paths += item.features.paths if item.features else ()
            for file in {wanted[path] for path in map(Path.resolve, paths) if path in wanted}:
                members.setdefault(file, (root, []))[1].append(item)
    return members


def _recordings(root: Path, files: list[Path]) -> Sequence[Recording]:
    """The study's recordings of `files`. Its errors count only if it names one of them."""
    try:
        return load_inputs(root, only={file.resolve() for file in files}).recordings
    except InputError:
        listing = read_text(find(root, study_files(root)[0]), limits.JSON_BYTES).casefold()
        if any(file.stem.casefold() in listing for file in files):
            raise
        return ()
