"""What a run or an evaluation leaves in its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dyadscope.reports.blocks import Section, Table
from dyadscope.reports.page import render_page
from dyadscope.runs import METRICS, REPORT, SUMMARY
from dyadscope.storage import to_json


@dataclass(frozen=True)
class Results:
    title: str
    warnings: Sequence[str]
    tables: Sequence[Table]  # printed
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
