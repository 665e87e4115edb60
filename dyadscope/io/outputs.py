"""The rule for every file that a command writes for the user.

A file is replaced only if dyadscope wrote it, nobody has edited it since, and the new file is made from the
same inputs, or from those and more. A hidden ledger in each folder keeps the digests and the inputs.
"""

import hashlib
import io
import logging
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Self
from urllib.parse import quote

from filelock import FileLock

from dyadscope.errors import InputError, require
from dyadscope.io.storage import replacing, sha256, write_json
from dyadscope.io.text import read_json

FORMAT = 1
_LEDGER = ".dyadscope-written.json"
_LOCK = ".dyadscope-written.lock"


@dataclass(frozen=True)
class Outputs:
    """Writes files in or under `folder` that are made from `inputs`.

    Args:
        folder: Holds the ledger.
        inputs: A text for each input, which stays the same when that input is given again.
        remedy: Ends the message of a refusal.
    """

    folder: Path
    inputs: Collection[str] = ()
    remedy: str = "Choose another --out"

    def require_replaceable(self, paths: Iterable[Path]) -> None:
        """Refuse early, before work that may take hours."""
        ledger = _Ledger.read(self.folder)
        for path in paths:
            self._require_replaceable(ledger, path, self.inputs)

    def removable(self, paths: Iterable[Path]) -> list[Path]:
        """Those that may go. Someone's own file is no reason to refuse, where nothing takes its place."""
        ours = []
        for path in sorted(paths):
            try:
                self.require_replaceable([path])
            except InputError:
                logging.getLogger("dyadscope").warning(f"{path} is no part of this description, and is kept.")
            else:
                ours.append(path)
        return ours

    def write(
        self,
        files: Mapping[Path, bytes | BinaryIO],
        companions: Mapping[Path, bytes] | None = None,
        obsolete: Iterable[Path] = (),
    ) -> None:
        """Write all of the files, or none if one is refused or the disk is full.

        `companions` describe `files`, so they never stand beside files that they do not describe.
        `obsolete` are earlier outputs to remove, under the same rule.
        """
        companions = companions or {}
        contents = {**files, **companions}
        described = [*self.inputs, *(f"file {path.name}" for path in files)]
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / _LOCK):
            ledger = _Ledger.read(self.folder)
            obsolete = [path for path in obsolete if path not in contents]
            for path in obsolete:
                self._require_replaceable(ledger, path, self.inputs)
            for path, content in contents.items():
                name, digest = ledger.name(path), hashlib.file_digest(_rewound(content), "sha256").hexdigest()  # type: ignore[call-overload]
                inputs = described if path in companions else self.inputs
                before = [sha256(path)] if path.is_file() else []
                if before != [digest]:
                    self._require_replaceable(ledger, path, inputs)
                # The old digest and inputs stay too, in case this process dies halfway.
                ledger.digests[name] = [digest, *before]
                ledger.inputs[name] = sorted(
                    {*_keys(inputs), *(ledger.inputs.get(name, ()) if before else ())}
                )
            ledger.write()
            _write_together(contents, removed_first=[*companions, *obsolete])

    def _require_replaceable(self, ledger: "_Ledger", path: Path, inputs: Collection[str]) -> None:
        if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return
        require(
            ledger.is_unedited(path),
            f"{path} already exists, and may hold a coder's work or yours: dyadscope did not write it, "
            f"or it was edited since. {self.remedy}, or move the file away.",
        )
        require(
            _keys(inputs).issuperset(ledger.inputs.get(ledger.name(path), ())),
            f"{path} already exists, and belongs to other inputs or to another output file. "
            f"{self.remedy}, or move the file away.",
        )


def was_edited(path: Path) -> bool | None:
    """Whether a file has changed since dyadscope wrote it. None if its folder has no record of it."""
    ledger = _Ledger.read(path.parent)
    return not ledger.is_unedited(path) if path.name in ledger.digests else None


def file_stem(name: str) -> str:
    """The name, with all that a file system could take for more than text written as in a URL."""
    return re.sub(r"[^\w .-]", lambda match: quote(match[0], safe=""), name)


def path_input(path: Path, folder: Path) -> str:
    """An input that is known by its path from `folder`, so that both can move together."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return path.resolve().as_posix()


def _rewound(content: bytes | BinaryIO) -> BinaryIO:
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    file.seek(0)
    return file


def _write_together(files: Mapping[Path, bytes | BinaryIO], removed_first: Iterable[Path] = ()) -> None:
    """Write every file aside, then remove `removed_first`, then move the files into place in order."""
    with ExitStack() as stack:
        for path in reversed(list(files)):
            partial = stack.enter_context(replacing(path))
            if isinstance(content := files[path], bytes):
                partial.write_bytes(content)
            else:
                with partial.open("wb") as file:
                    shutil.copyfileobj(_rewound(content), file)
        for path in removed_first:
            path.unlink(missing_ok=True)


@dataclass
class _Ledger:
    folder: Path
    digests: dict[str, list[str]] = field(default_factory=dict)
    inputs: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Empty if the ledger is missing or damaged, and then no file counts as ours."""
        with suppress(InputError):
            match read_json(folder / _LEDGER):
                case {"format": version, **record} if version == FORMAT:
                    return cls(folder, _lists(record.get("files")), _lists(record.get("inputs")))
        return cls(folder)

    def write(self) -> None:
        write_json(self.folder / _LEDGER, {"format": FORMAT, "files": self.digests, "inputs": self.inputs})

    def name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def is_unedited(self, path: Path) -> bool:
        return path.is_file() and sha256(path) in self.digests.get(self.name(path), ())


def _keys(inputs: Iterable[str]) -> set[str]:
    """Short digests, so that the ledger names nobody."""
    return {hashlib.sha256(os.fsencode(text)).hexdigest()[:12] for text in inputs}


def _lists(record: object) -> dict[str, list[str]]:
    items = record.items() if isinstance(record, dict) else ()
    return {name: list(map(str, values)) for name, values in items if isinstance(values, list)}
