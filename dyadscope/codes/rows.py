"""What the readers of tables share: a row's observation, actor, label and modifiers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dyadscope import numerals
from dyadscope.codes.boris import NO_SUBJECT, played_in_turn, split_modifiers
from dyadscope.codes.observations import Code, Fault, Media, Observation
from dyadscope.tables import Column, Table, column_key

BEHAVIOUR = re.compile("behaviou?r")
BORIS_KIND = re.compile("behaviou?rtype")
_MODIFIER = re.compile(r"modifiers?\d*")
_NO_VALUE = ("", "None", "NA")


@dataclass
class Rows:
    """A table's rows, sorted into observations. `faults` gathers the cells that cannot be read, by row."""

    table: Table
    faults: dict[int, str] = field(default_factory=dict)
    observations: dict[str, Observation] = field(default_factory=dict)

    def texts(self, *columns: Column | None) -> list[str]:
        """The first of `columns` that the table has, or else empty text."""
        name = self.table.find(*filter(None, columns))
        return self.table.texts(name) if name else [""] * len(self.table)

    def sound(
        self,
        names: Sequence[str],
        tracks: Sequence[str],
        labels: Sequence[str],
        starts: Sequence[float],
        ends: Sequence[float],
    ) -> Iterator[tuple[int, Observation, Code]]:
        """Each row that has no fault. The others become faults of their observation."""
        table, stated = self.table, self.table.stated("Observation id")
        last = len(table) - 1
        total = (
            last
            if last > 0 and column_key(table.cell(table.columns[0], last)) in ("total", "totals", "sum")
            else None
        )
        categories = self.texts(re.compile("behaviou?ralcategory"))
        columns = [table.texts(name) for name in table.columns if _MODIFIER.fullmatch(column_key(name))]
        modifiers = [()] * len(table) if not columns else map(_modifiers, zip(*columns, strict=True))
        cells = zip(
            names, tracks, labels, starts, ends, table.lines.tolist(), categories, modifiers, strict=True
        )
        above = next(filter(None, names), "")
        for row, (typed, track, label, start, end, line, category, modifier) in enumerate(cells):
            above = name = typed or above
            observation = self.observations.get(name)
            if observation is None:
                observation = Observation(table.source, name or stated, media=self._media(row))
                self.observations[name] = observation
            track = "" if track == NO_SUBJECT else track
            code = Code(track, label, start, end, f"row {line}", category, modifier)
            if row in self.faults:
                observation.faults.append(Fault(code.kind, self.faults[row]))
            elif row == total:
                observation.refuse(code, "is in a row of totals. Remove the row.")
            elif start != start:  # NaN
                observation.refuse(code, "has no time. Fill it in, or remove the row.")
            elif typed != name:
                observation.refuse(code, "names no observation, unlike other rows. Fill it in on each row.")
            else:
                yield row, observation, code

    def _media(self, row: int) -> list[Media]:
        """The files that a BORIS export names, which play one after another."""
        table = self.table

        def cell(*columns: str) -> str:
            name = table.find(*columns)
            return table.cell(name, row) if name else ""

        def number(text: str) -> float | None:
            value = numerals.parse_alone(text)
            return value if value == value else None

        listed = (
            cell("Source", "Media file")
            or table.stated("Player #1")
            or cell("Media file name", "Media file path")
        )
        paths = re.sub(r"(?i)^player #\d+:\s*", "", listed.partition("|")[0]).split(";")
        lengths = cell("Media duration (s)", "Total length").partition("|")[0].split(";")
        durations = list(map(number, lengths)) if len(lengths) == len(paths) else [None] * len(paths)
        offset = number(cell("Time offset (s)") or table.stated("Time offset (s)")) or 0.0
        return played_in_turn([path for path in paths if path not in _NO_VALUE], durations, offset)


def _modifiers(cells: tuple[str, ...]) -> tuple[str, ...]:
    return split_modifiers("|".join(cells))
