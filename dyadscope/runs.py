"""A run's folder: its own, never shared and never overwritten."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from dyadscope import __version__
from dyadscope.errors import InputError
from dyadscope.storage import replacing, write_json
from dyadscope.text import read_json

FORMAT = 1
_MANIFEST = "run.json"
_LOCK = ".lock"
_HISTORY = "history.csv"


@contextmanager
def holding(folder: Path, record: str, kind: str, option: str) -> Iterator[None]:
    """Lock a folder that is empty or already has its `record`. `option` is the one that names another."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / record).is_file() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} holds files that are not a {kind}. Choose another {option}.")
    try:
        held = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder} is in use by another {kind}. Choose another {option}.") from None
    with held:
        yield


@dataclass(frozen=True)
class Run:
    """`run.json` holds the format, the task and what the run was started with.

    When the run finishes it also holds `predictor`: all that `predict` needs beside the checkpoints.
    """

    folder: Path

    @classmethod
    def open_finished(cls, folder: Path) -> Self:
        run = cls(folder)
        if not run.begun:
            raise InputError(f"{folder} is not a run: it has no {_MANIFEST}. Name a folder made by training.")
        if not run.finished:
            raise InputError(f"{folder}: this run has not finished. Repeat its training command to go on.")
        return run

    @property
    def manifest(self) -> dict[str, Any]:
        path = self.folder / _MANIFEST
        manifest = read_json(path)
        if not isinstance(manifest, dict) or not {"format", "task", "identity"} <= manifest.keys():
            raise InputError(f"{path} was not written by dyadscope. Name another folder.")
        if manifest["format"] != FORMAT:
            raise InputError(
                f"{path} has format {manifest['format']}, from a later release. Upgrade dyadscope."
            )
        return manifest

    @property
    def begun(self) -> bool:
        return (self.folder / _MANIFEST).is_file()

    @property
    def finished(self) -> bool:
        return self.begun and "predictor" in self.manifest

    @property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / "metrics.json")

    def fit_folder(self, name: str) -> Path:
        """Where one fitted model lives. A name read from someone else's run cannot lead outside it."""
        fits = (self.folder / "fits").resolve()
        if fits not in (fits / name).resolve().parents:
            raise InputError(f"{self.folder}: the model {name!r} lies outside the run.")
        return fits / name

    def checkpoint(self, name: str) -> Path:
        """The chosen weights of a fit. The file exists only once the fit is finished."""
        return self.fit_folder(name) / "model.ckpt"

    def fits_begun(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob(f"fits/*/{_HISTORY}"))

    def history(self, name: str) -> list[dict[str, float]]:
        """A fit's figures for each epoch so far."""
        with (self.fit_folder(name) / _HISTORY).open(encoding="utf-8", newline="") as file:
            return [{key: float(cell) for key, cell in row.items() if cell} for row in csv.DictReader(file)]

    def write_history(self, name: str, history: list[dict[str, float]]) -> None:
        path = self.fit_folder(name) / _HISTORY
        with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in history for key in row)))
            writer.writeheader()
            writer.writerows(history)

    @contextmanager
    def claim(self, task: str, identity: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for a new run, or for the same run going on. Refuse it to any other."""
        with holding(self.folder, _MANIFEST, "run", "--run_dir"):
            if self.begun:
                self._require_same(task, identity)
            else:
                manifest = {"format": FORMAT, "dyadscope": __version__, "task": task, "identity": identity}
                write_json(self.folder / _MANIFEST, manifest)
            for leftover in self.folder.rglob(".partial-*"):
                leftover.unlink()
            try:
                yield
            except InputError:
                # With nothing fitted there is nothing to keep, and the corrected command may use the folder.
                if not any(self.folder.glob("fits/*")):
                    for name in (_MANIFEST, "config.yaml"):
                        (self.folder / name).unlink(missing_ok=True)
                raise

    def finish(self, predictor: dict[str, Any]) -> None:
        write_json(self.folder / _MANIFEST, self.manifest | {"predictor": predictor})

    def _require_same(self, task: str, identity: dict[str, Any]) -> None:
        manifest = self.manifest
        before, now = {"task": manifest["task"], **manifest["identity"]}, {"task": task, **identity}
        changed = [key for key in now if key in before and before[key] != now[key]]
        if changed:
            details = "; ".join(f"{key} was {before[key]}, now {now[key]}" for key in changed[:5])
            raise InputError(f"{self.folder} holds a different run ({details}). Choose another --run_dir.")
