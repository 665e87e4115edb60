"""A run's folder: its own, never shared and never overwritten."""

import csv
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from dyadscope import __version__
from dyadscope.errors import InputError, require
from dyadscope.outputs import was_edited
from dyadscope.storage import remove_partials, replacing, sha256, to_json, within, write_json
from dyadscope.text import read_json, read_text, read_yaml

FORMAT = 1
TASKS = ("tal", "fxs")
_MANIFEST = "run.json"
CONFIG = "config.yaml"
_LOCK = ".lock"
_HISTORY = "history.csv"
_MODEL = "model.ckpt"


@contextmanager
def locked(folder: Path, remedy: str) -> Iterator[None]:
    """Keep other commands out of a folder, once it is sure that nothing written there lands elsewhere."""
    for path in folder.rglob("*"):
        if path.is_symlink() and path.name != "debug-core.log":  # W&B leaves that one, and never opens it
            within(folder, path)
    try:
        held = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder} is in use by another command. {remedy}") from None
    with held:
        yield


@contextmanager
def holding(folder: Path, record: str, kind: str, option: str) -> Iterator[None]:
    """Lock a folder that is empty or already has its `record`. `option` is the one that names another."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(not path.name.startswith(".") for path in folder.iterdir()) and not (folder / record).is_file():
        raise InputError(f"{folder} holds files that are not a {kind}. Choose another {option}.")
    with locked(folder, f"Wait for it, or choose another {option}."):
        remove_partials(folder)
        yield


@contextmanager
def reading(source: Path) -> Iterator[None]:
    """For a block that takes what dyadscope stored at its word. If that was changed, the error says so."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, csv.Error) as error:
        raise InputError(
            f"{source} is damaged, or was changed by hand ({type(error).__name__}: {str(error)[:200]}). "
            "Copy it again."
        ) from error


@dataclass(frozen=True)
class Run:
    """`run.json` holds the format, the task, what the run was started with, and its own digest.

    When the run finishes it also holds each checkpoint's digest, and `predictor`: all else that `predict`
    needs. Digests show damage and edits. They do not show who wrote a run, so trust none of its values.
    """

    folder: Path

    @classmethod
    def open_finished(cls, folder: Path) -> Self:
        run = cls(folder)
        if not run.begun:
            raise InputError(f"{folder} is not a run: it has no {_MANIFEST}. Name a folder made by training.")
        if not run.finished:
            raise InputError(f"{folder}: this run has not finished. Repeat its training command to go on.")
        task = run.manifest["task"]
        require(task in TASKS, f"{folder} is a run of an unknown task, {task!r}. Upgrade dyadscope.")
        with reading(folder / _MANIFEST):
            for name, digest in run.manifest["checkpoints"].items():
                path = run.checkpoint(name)
                require(
                    path.is_file() and sha256(path) == digest,
                    f"{path} is missing, damaged or not this run's checkpoint. Copy the run folder again.",
                )
        return run

    @property
    def manifest(self) -> dict[str, Any]:
        path = self.folder / _MANIFEST
        manifest = read_json(path)
        require(
            isinstance(manifest, dict)
            and {"format", "task"} <= manifest.keys()
            and isinstance(manifest.get("identity"), dict),
            f"{path} was not written by dyadscope. Name another folder.",
        )
        require(
            manifest["format"] == FORMAT,
            f"{path} has format {manifest['format']!r}, from a later release. Upgrade dyadscope.",
        )
        require(
            manifest.pop("sha256", None) == _digest(manifest),
            f"{path} is damaged, or was changed by hand. Copy it again. To change a setting, train again.",
        )
        return manifest

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        write_json(self.folder / _MANIFEST, manifest | {"sha256": _digest(json.loads(to_json(manifest)))})

    @property
    def begun(self) -> bool:
        return (self.folder / _MANIFEST).is_file()

    @property
    def finished(self) -> bool:
        return self.begun and "predictor" in self.manifest

    @property
    def metrics(self) -> dict[str, Any]:
        return read_json(self.folder / "metrics.json")

    @property
    def settings(self) -> dict[str, Any]:
        """As the run stored them, to be looked at. Training reads the file as it does any other config."""
        return read_yaml(self.folder / CONFIG, typed=True)

    def fit_folder(self, name: str) -> Path:
        """Where one fitted model lives. A name read from someone else's run cannot lead outside it."""
        require(re.fullmatch(r"\w[\w-]*", name), f"{self.folder}: the model {name!r} lies outside the run.")
        return self.folder / "fits" / name

    def checkpoint(self, name: str) -> Path:
        """The chosen weights of a fit. The file exists only once the fit is finished."""
        return self.fit_folder(name) / _MODEL

    def resume_point(self, name: str) -> Path:
        return self.fit_folder(name) / "resume.ckpt"

    def fits_begun(self) -> list[str]:
        return sorted(path.parent.name for path in self.folder.glob(f"fits/*/{_HISTORY}"))

    def history(self, name: str) -> list[dict[str, float]]:
        """A fit's figures for each epoch so far."""
        path = self.fit_folder(name) / _HISTORY
        with reading(path):
            rows = list(csv.DictReader(read_text(path).splitlines()))
            if not rows or not all(row["epoch"] and row["train/loss"] for row in rows):
                raise ValueError("an epoch is missing")
            return [{key: float(cell) for key, cell in row.items() if cell} for row in rows]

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
                self.write_manifest(manifest)
            try:
                yield
            except InputError:
                # With nothing fitted there is nothing to keep, and the corrected command may use the folder.
                if not any(self.folder.glob("fits/*")):
                    (self.folder / _MANIFEST).unlink(missing_ok=True)
                    if was_edited(self.folder / CONFIG) is False:
                        (self.folder / CONFIG).unlink(missing_ok=True)
                raise

    def finish(self, predictor: dict[str, Any]) -> None:
        digests = {path.parent.name: sha256(path) for path in sorted(self.folder.glob(f"fits/*/{_MODEL}"))}
        self.write_manifest(self.manifest | {"checkpoints": digests, "predictor": predictor})

    def _require_same(self, task: str, identity: dict[str, Any]) -> None:
        manifest = self.manifest
        before, now = {"task": manifest["task"], **manifest["identity"]}, {"task": task, **identity}
        changed = [key for key in now if key in before and before[key] != now[key]]
        if changed:
            details = "; ".join(f"{key} was {before[key]}, now {now[key]}" for key in changed[:5])
            raise InputError(f"{self.folder} holds a different run ({details}). Choose another --run_dir.")


def _digest(manifest: dict[str, Any]) -> str:
    """Of the values, so that a change of line ends or indentation does no harm."""
    return hashlib.sha256(json.dumps(manifest).encode()).hexdigest()
