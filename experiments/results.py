"""What a run or an evaluation leaves in its folder."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dyadscope.errors import listed, require
from dyadscope.io.storage import to_json
from dyadscope.metrics.intervals import Pair
from dyadscope.people import M, TrainedOn
from dyadscope.reports.blocks import ReportTable, Section
from dyadscope.reports.page import render_page
from dyadscope.runs import METRICS, REPORT, SUMMARY, WITHHELD, Run


@dataclass(frozen=True)
class Results:
    title: str
    warnings: Sequence[str]
    tables: Sequence[ReportTable]  # printed
    sections: Sequence[Section]  # report.html
    metrics: dict[str, Any]  # metrics.json
    files: Mapping[str, bytes] = field(default_factory=dict)  # the others, such as predictions.csv, by name

    @property
    def summary(self) -> str:
        """The text that a command prints."""
        parts = [f"{self.title}\n", *(f"{warning}\n" for warning in self.warnings), *self.tables]
        return "".join(f"{part}\n" for part in parts)

    @property
    def page(self) -> bytes:
        return render_page(self.title, self.warnings, self.sections).encode()

    def in_folder(self, folder: Path) -> dict[Path, bytes]:
        """The content of every file."""
        own = {METRICS: to_json(self.metrics).encode(), REPORT: self.page, SUMMARY: self.summary.encode()}
        return {folder / name: content for name, content in {**self.files, **own}.items()}


class Paired(NamedTuple):
    """Two runs' metrics on the test people whom they share."""

    people: int
    metrics: dict[str, Pair]
    simulated: bool
    warnings: list[str]


def unseen(run: Run, study: Path, members: Sequence[M], seen: Collection[str]) -> list[M]:
    """The recordings that are not among those `seen` in training. There must be some."""
    new = [item for item in members if item.name not in seen]
    require(
        new,
        f"{run.folder} was trained on everyone who could be tested in {study}. Name another study or, if "
        "these are other people with the same names, rename them.",
    )
    return new


def left_out(people: TrainedOn, seen: Collection[str], reasons: Mapping[str, Sequence[str]]) -> list[str]:
    """Warnings that name what an evaluation did not score: those `seen` in training, and others by reason."""
    named = {"Left out, as the run was trained on these people or their relatives": sorted(seen), **reasons}
    unchecked = (
        "This run, or the one that it started from, is an export, which does not record whom it was trained "
        "on. Make sure that none of these people were among them."
    )
    warnings = [f"{reason}: {listed(names, 40)}." for reason, names in named.items() if names]
    return warnings + [unchecked] * (WITHHELD in people.keys)


def require_study(run: Run, study: Path | None) -> None:
    """Refuse to predict afresh for a comparison, unless the user named the study."""
    require(study, f"{run.study} has changed since {run.folder} was trained. Name a study with --study.")


def require_shared(a: Run, b: Run, shared: Collection[Any]) -> None:
    require(
        shared,
        f"{a.folder} and {b.folder} have no test people in common. Train both on one study with the same "
        "split, or name a study that is new to both with --study.",
    )


def fine_tuning(parent: Run, people: TrainedOn) -> str:
    """What a report says of the run that training started from, which was trained on `people`."""
    simulated = ", which was trained on simulated data" * bool(parent.manifest["predictor"].get("simulated"))
    return f"Training started from the weights of the run {parent.folder.resolve().name}{simulated}. " + (
        "Whether that run was trained on any of the test people could not be checked."
        if WITHHELD in people.keys
        else "Nobody whom that run was trained on was tested."
    )
