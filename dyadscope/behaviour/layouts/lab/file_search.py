"""Finding the videos and coding files in a folder, and matching each coding to its video."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from dyadscope.behaviour.layouts.lab.observation_lookup import differs_in_number
from dyadscope.codes import reading
from dyadscope.codes.observations import Observation
from dyadscope.errors import InputError
from dyadscope.io.folders import visible
from dyadscope.io.outputs import was_edited
from dyadscope.io.spelling import composed, require_writable
from dyadscope.io.tables import ColumnMap

# Files by which a folder is known as one that dyadscope wrote.
_OWN_FOLDERS = (["run.json"], [".description"], ["report.html", "looks.csv"])
_OWN_HEADER = re.compile(rb"codable_s\W")


class FoundCoding(NamedTuple):
    path: Path
    observation: Observation


def files_under(root: Path, notes: list[str]) -> Iterator[Path]:
    """List files at any depth, except in caches, runs and descriptions. Each linked folder is read once."""
    waiting, seen = [root], set(root.resolve().parents)
    while waiting:
        folder = waiting.pop()
        if folder.resolve() in seen:
            continue
        seen.add(folder.resolve())
        for path in visible(folder):
            try:
                require_writable(path.name, "a file")
            except InputError as error:
                notes.append(f"Left out: in {folder}, {error}")
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and path.name != "cache" and not _is_own_folder(path):
                waiting.append(path)


def stem(path: Path) -> str:
    return composed(path.stem).strip()


def recording_names(
    files: list[Path], root: Path, titles: Mapping[Path, str] | None = None, taken: Iterable[str] = ()
) -> dict[str, Path]:
    """Name each file by its title or else its stem, or by its whole path where two have the same."""
    names = {path: (titles or {}).get(path) or stem(path) for path in files}
    repeats = Counter(name.casefold() for name in [*names.values(), *taken])
    return {
        name if repeats[name.casefold()] == 1 else composed("_".join(path.relative_to(root).parts)): path
        for path, name in names.items()
    }


def observations_in(paths: list[Path], mapping: ColumnMap, notes: list[str]) -> Iterator[FoundCoding]:
    """Read the coding files, projects before exports. Of dyadscope's outputs, only pre-codes are read."""
    for path in sorted(paths, key=lambda path: path.suffix.lower() != ".boris"):
        if _is_own_table(path):
            continue
        try:
            observations = reading.read_codes(path, mapping)
        except InputError as error:
            notes += [f"Left out: {error}"] if was_edited(path) is None else []
            continue
        for observation in observations or [Observation(str(path))]:
            if observation.codes or observation.faults:
                yield FoundCoding(path, observation)
            else:
                notes.append(
                    f"Left out, as not yet coded: {observation.place}. "
                    "If it was coded and nothing occurred, name it in recordings.csv."
                )


class Videos:
    """A folder's recordings, by the names that a coding file could know them by."""

    def __init__(
        self, inputs: Mapping[str, Path | None], others: Mapping[str, Iterable[str]] | None = None
    ) -> None:
        """`inputs` has each recording's main file, and `others` its further names."""
        self.inputs = inputs
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        for name, video in inputs.items():
            known = [stem(video) if video else name, *(others or {}).get(name, ())]
            for text in dict.fromkeys(map(str.casefold, known)):
                self.by_stem[text].append(name)

    def linked_by(self, coded: FoundCoding) -> list[tuple[str, bool]]:
        """Each recording that it links, and whether that shares its clock with others."""
        return [
            (name, media.joined)
            for media in coded.observation.media
            for name in self.named(media.stem, media.path, media.name)
            or self.named(media.stem, str(coded.path))
        ]

    def coded_by(self, coded: FoundCoding) -> list[str]:
        """The recordings that it codes, by its links or else its name: `p01_rel` goes with `p01`."""
        path, observation = coded
        if linked := self.linked_by(coded):
            return [name for name, joined in linked if joined] or [linked[0][0]]
        own = "_".join(dict.fromkeys(filter(None, [observation.subject, observation.name])))
        for text in (own, f"{observation.subject}_{stem(path)}", f"{stem(path)}_{own}"):
            words = list(re.finditer(r"[^\W_]+", text))[:20]
            parts = [
                text,
                *(text[first.start() : last.end()] for at, first in enumerate(words) for last in words[at:]),
            ]
            for part in sorted(parts, key=len, reverse=True):
                if names := self.named(part, str(path)):
                    is_anothers = any(
                        differs_in_number(one, [part]) for one in (observation.subject, observation.name)
                    )
                    return [] if is_anothers and part not in own else names
        return []

    def named(self, text: str, path: str, file: str = "") -> list[str]:
        """Among files of one stem, the one named `file`, or else whose folders `path` has most of."""
        names = self.by_stem.get(text.casefold(), [])
        same = [
            name
            for name in names
            if composed((self.inputs[name] or Path()).name).casefold() == file.casefold()
        ]
        names = same if file and same else names
        if len(names) < 2:
            return names
        words = set(re.split(r"[\\/]", path.casefold())) | set(re.findall(r"[^\W_]+", path.casefold()))
        shared = [
            sum(part.casefold() in words for part in (self.inputs[name] or Path()).parent.parts)
            for name in names
        ]
        return [names[shared.index(max(shared))]] if shared.count(max(shared)) == 1 else []


def _is_own_folder(folder: Path) -> bool:
    return any(all((folder / name).exists() for name in names) for names in _OWN_FOLDERS)


def _is_own_table(path: Path) -> bool:
    """Whether `predict` or `summary` wrote this table, which Windows may have saved as UTF-16."""
    if path.name.endswith((".summary.csv", ".review.csv")):
        return True
    try:
        with path.open("rb") as file:
            return bool(_OWN_HEADER.search(file.readline(1000).replace(b"\0", b"")))
    except OSError:
        return False  # the reader says what is wrong
