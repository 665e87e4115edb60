"""Finding users' files, in a folder that may have been made on another kind of computer."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from dyadscope.errors import require
from dyadscope.io.spelling import composed


def visible(folder: Path) -> list[Path]:
    """List a folder in name order, without hidden files and Office's `~$` lock files."""
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return []
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]


def find(root: Path, typed: str) -> Path:
    return Finder(root).find(typed)


class Finder:
    """Finds files whatever their letter case, listing each folder only once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[tuple[Path, str], dict[str, list[Path]]] = {}

    def find(self, typed: str) -> Path:
        """What `typed` means in any letter case, form of accent or kind of slash, or else itself."""
        path, parts = self.root, Path(typed.replace("\\", "/")).parts
        if os.path.lexists(whole := path.joinpath(*parts)):
            return whole
        for part in parts:
            alike = [] if os.path.lexists(path / part) else self._alike(path, "name", part)
            path = _only(alike, part) or path / part
        return path

    def file(self, typed: str) -> Path | None:
        path = self.find(typed)
        return path if os.path.isfile(path) else None  # noqa: PTH113

    def with_stem(self, folder: str, stem: str, suffixes: Collection[str]) -> Path | None:
        """The file in `folder` that has the stem and one of the suffixes."""
        alike = self._alike(self.find(folder), "stem", stem)
        return _only([path for path in alike if path.suffix.lower() in suffixes], stem)

    def _alike(self, folder: Path, part: str, text: str) -> list[Path]:
        """Those whose name or stem is `text`, or else differs from it only in letter case."""
        if (folder, part) not in self._listings:
            listing = self._listings[folder, part] = defaultdict[str, list[Path]](list)
            for path in visible(folder):
                listing[composed(getattr(path, part)).casefold()].append(path)
        alike = self._listings[folder, part].get(composed(text).casefold(), [])
        return [path for path in alike if composed(getattr(path, part)) == composed(text)] or alike


def _only(paths: list[Path], typed: str) -> Path | None:
    require(len(paths) < 2, f"{typed} could be {' or '.join(map(str, paths))}. Move one away, or rename it.")
    return paths[0] if paths else None
