"""A run's folder: its own, never shared and never overwritten."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired, Self, TypeVar

from filelock import FileLock, Timeout
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from dyadscope import __version__
from dyadscope.errors import InputError, require
from dyadscope.io.outputs import was_edited
from dyadscope.io.records import parse_record
from dyadscope.io.storage import remove_partials, replacing, sha256, within, write_json
from dyadscope.io.text import read_json, read_text, read_yaml

FORMAT = 2  # in 1, no model chose its inputs or declined
MANIFEST = "run.json"
CONFIG, METRICS, REPORT, SUMMARY = "config.yaml", "metrics.json", "report.html", "summary.txt"
WITHHELD = "withheld"  # stands in `trained_on` for the people of an exported run, also after fine-tuning
STUDY = "the study's content"  # the key of its fingerprint in a run's identity
_LOCK = ".lock"
_HISTORY = "history.csv"
_MODEL = "model.ckpt"

Record = TypeVar("Record")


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


class Manifest(TypedDict):
    """A run's `run.json`. The last two keys are there once it has finished."""

    format: int
    dyadscope: NotRequired[str]  # the release that began the run
    task: str
    identity: dict[str, Any]  # the settings and the study that it was started with
    exported: NotRequired[bool]  # a copy for another lab, which holds only the models
    checkpoints: NotRequired[dict[str, str]]  # each fit's SHA-256
    predictor: NotRequired[dict[str, Any]]  # all else that `predict` needs, as the task's own record


@dataclass(frozen=True)
class Run:
    """A training run's folder. It may be someone else's, so its records are validated as they are read."""

    folder: Path
    # Whether a class that it names may be imported, or else the one class that may be.
    trusted: bool | str = field(default=False, compare=False)

    @classmethod
    def open_finished(cls, folder: Path, trusted: bool | str = False) -> Self:
        run = cls(folder, trusted)
        if not run.begun:
            raise InputError(f"{folder} is not a run: it has no {MANIFEST}. Name a folder made by training.")
        if not run.finished:
            raise InputError(f"{folder}: this run has not finished. Repeat its training command to go on.")
        for name, digest in run.manifest.get("checkpoints", {}).items():
            path = run.checkpoint(name)
            require(
                path.is_file() and sha256(path) == digest,
                f"{path} is missing, damaged or not this run's checkpoint. Copy the run folder again.",
            )
        return run

    @property
    def manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        stored = read_json(path)
        version = stored.get("format", FORMAT) if isinstance(stored, dict) else FORMAT
        require(
            version in (1, FORMAT), f"{path} has format {version!r}, from a later release. Upgrade dyadscope."
        )
        return parse_record(Manifest, stored, path)

    def write_manifest(self, manifest: Manifest) -> None:
        write_json(self.folder / MANIFEST, manifest)

    def predictor(self, kind: type[Record]) -> Record:
        """The task's record of what `predict` needs."""
        return parse_record(kind, self.manifest.get("predictor"), self.folder / MANIFEST)

    def require_trust(self, backbone: Mapping[str, Any] | None) -> None:
        """Refuse to import a class that the run names, unless the user trusts the run."""
        require(
            not backbone or self.trusted in (True, backbone.get("class_path", True)),
            f"{self.folder} names the class {backbone and backbone.get('class_path')}, which could run code. "
            "If you trained the run, or trust whoever did, add --trust_files.",
        )

    @property
    def begun(self) -> bool:
        return (self.folder / MANIFEST).is_file()

    @property
    def finished(self) -> bool:
        return self.begun and "predictor" in self.manifest

    @property
    def exported(self) -> bool:
        return self.manifest.get("exported", False)

    @property
    def metrics(self) -> dict[str, Any]:
        return parse_record(dict[str, Any], read_json(self.folder / METRICS), self.folder / METRICS)

    @property
    def settings(self) -> dict[str, Any]:
        """The run's config.yaml, to be looked at. Training reads the file as it does any other config."""
        return read_yaml(self.folder / CONFIG, typed=True)

    @property
    def study(self) -> Path | None:
        """Where the run's study was when it trained."""
        with suppress(InputError):
            match self.settings:
                case {"data": {"study": str(folder)}}:
                    return Path(folder)
        return None

    def find_study(self, given: Path | None) -> Path:
        """The study that the user named, or else the run's own."""
        study = given or self.study
        if not study or not (given or study.is_dir()):
            where = f"is no longer at {study}" if study else "is not recorded"
            raise InputError(f"The study of {self.folder} {where}. Name a study with --study.")
        return study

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
        """A fit's metrics for each epoch so far."""
        path = self.fit_folder(name) / _HISTORY
        rows = [
            {key: cell for key, cell in row.items() if cell != ""}
            for row in csv.DictReader(read_text(path).splitlines())
        ]
        history = parse_record(list[dict[str, float]], rows, path)
        whole = history and all({"epoch", "train/loss"} <= row.keys() for row in history)
        require(whole, f"{path} is damaged: an epoch is missing. Copy it again.")
        return history

    def write_history(self, name: str, history: list[dict[str, float]]) -> None:
        path = self.fit_folder(name) / _HISTORY
        with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in history for key in row)))
            writer.writeheader()
            writer.writerows(history)

    @contextmanager
    def claim(self, task: str, identity: dict[str, Any]) -> Iterator[None]:
        """Hold the folder for a new run, or for the same run going on. Refuse it to any other."""
        with holding(self.folder, MANIFEST, "run", "--run_dir"):
            if self.begun:
                self._require_same(task, identity)
            else:
                self.write_manifest(
                    Manifest(format=FORMAT, dyadscope=__version__, task=task, identity=identity)
                )
            try:
                yield
            except InputError:
                # With nothing fitted there is nothing to keep, and the corrected command may use the folder.
                if not any(self.folder.glob("fits/*")):
                    (self.folder / MANIFEST).unlink(missing_ok=True)
                    if was_edited(self.folder / CONFIG) is False:
                        (self.folder / CONFIG).unlink(missing_ok=True)
                raise

    def finish(self, predictor: dict[str, Any]) -> None:
        digests = {path.parent.name: sha256(path) for path in sorted(self.folder.glob(f"fits/*/{_MODEL}"))}
        self.write_manifest({**self.manifest, "checkpoints": digests, "predictor": predictor})

    def changes(self, task: str, identity: dict[str, Any]) -> dict[str, str]:
        """How settings differ from those that the run began with: a phrase for each dotted name."""
        manifest = self.manifest
        before, now = {"task": manifest["task"], **manifest["identity"]}, {"task": task, **identity}
        return {
            key: f"{key} was {before.get(key)}, now {now.get(key)}"
            for key in now | before
            if before.get(key) != now.get(key) and _counts(key, before, now)
        }

    def _require_same(self, task: str, identity: dict[str, Any]) -> None:
        details = "; ".join(list(self.changes(task, identity).values())[:5])
        require(not details, f"{self.folder} holds a different run ({details}). Choose another --run_dir.")


def _counts(key: str, before: dict[str, Any], now: dict[str, Any]) -> bool:
    """Another release of Lightning may add or drop options of its own."""
    return not key.startswith("trainer.") or (key in before and key in now)
