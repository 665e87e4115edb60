"""A user's column map, for a table whose header is not recognised."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dyadscope.errors import require, suggest
from dyadscope.io.study_settings import Settings
from dyadscope.io.tables.reading import read_table, read_tables
from dyadscope.io.tables.table import SECONDS_IN, Column, Table

_STATED_UNIT = re.compile(
    r"[ _.(\[](?:(?P<s>s|secs?|seconds|ss\.msec)|(?P<ms>ms|msec|milliseconds)|(?P<us>[uμ]s|microseconds)"
    r"|(?P<ns>ns|nanoseconds)|(?P<min>minutes))\W*$"
)


@dataclass(frozen=True)
class ColumnMap:
    """The file's column for each role, by name, or by number from 1 where the file has no header."""

    columns: dict[str, str] = field(default_factory=dict)
    unit: str | None = None

    def __post_init__(self) -> None:
        known = self.unit is None or self.unit in SECONDS_IN
        require(known, f"There is no unit {self.unit!r}. Choose from: {', '.join(SECONDS_IN)}.")

    def __bool__(self) -> bool:
        return bool(self.columns or self.unit)

    @classmethod
    def of_settings(cls, settings: Settings) -> Self:
        """From the keys `columns` and `unit`."""
        section = settings.section("columns").folded()
        return cls(
            {role: section.text(role) or "" for role in section.values},
            (settings.text("unit") or "").lower() or None,
        )

    @classmethod
    def of_options(cls, columns: str | None, unit: str | None) -> Self:
        """From `role=column,role=column`."""
        pairs = [part.partition("=") for part in (columns or "").split(",") if part.strip()]
        require(
            all(name for _, _, name in pairs), f"--columns is {columns!r}. Write role=column,role=column."
        )
        return cls({role.strip().lower(): name.strip() for role, _, name in pairs}, unit)

    def allow(self, roles: Collection[str]) -> None:
        for role in self.columns:
            require(role in roles, f"The column map has an unknown role, {role!r}. {suggest(role, roles)}")

    @property
    def is_numbered(self) -> bool:
        return bool(self.columns) and all(name.isdecimal() for name in self.columns.values())

    def read(self, path: Path) -> Table:
        return read_table(path, *self._headers)

    def read_sheets(self, path: Path) -> list[Table]:
        return read_tables(path, *self._headers)

    @property
    def _headers(self) -> list[list[str]]:
        return [] if self.is_numbered else [list(self.columns.values())]

    def unit_of(self, table: Table, column: Column) -> str | None:
        """The unit that was given, or the one that the header states, as in `start_s` or `Time [ms]`."""
        name = table.find(column) or ""
        match = _STATED_UNIT.search(unicodedata.normalize("NFKC", name).casefold())
        stated = match and next(unit for unit in SECONDS_IN if match[unit])
        require(
            not (stated and self.unit) or stated == self.unit,
            f"{table.source}: {name!r} is in {stated}, but the unit given is {self.unit}. Leave it out.",
        )
        return stated or self.unit
