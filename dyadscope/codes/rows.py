"""What the readers of tables share: a row's observation, actor, label and modifiers."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dyadscope.codes import boris
from dyadscope.codes.grouping import MODIFIER, Groups
from dyadscope.codes.observations import Code, Fault, Media, Observation
from dyadscope.codes.precodes import CODER
from dyadscope.io import numerals
from dyadscope.io.tables import Column, Table, column_key

_PLAYER = re.compile(r"player #(\d+)", re.IGNORECASE)
_NO_VALUE = ("", "None", "NA")


@dataclass
class Rows:
    """A table's rows, sorted into observations. `faults` gathers the cells that cannot be read, by row."""

    table: Table
    faults: dict[int, str] = field(default_factory=dict)
    observations: dict[tuple[str, str], Observation] = field(default_factory=dict)  # by name and coder

    def texts(self, *columns: Column | None) -> list[str]:
        """The first of `columns` that the table has, or else empty text."""
        name = self.table.find(*filter(None, columns))
        return self.table.texts(name) if name else [""] * len(self.table)

    def valid_events(
        self, groups: Groups, labels: Sequence[str], starts: Sequence[float], ends: Sequence[float]
    ) -> Iterator[tuple[int, Observation, Code]]:
        """Yield the event of each valid row. Invalid rows become faults of their observation."""
        table, stated = self.table, self.table.stated("Observation id")
        last = len(table) - 1
        has_total = last > 0 and column_key(table.cell(table.columns[0], last)) in ("total", "totals", "sum")
        categories = self.texts(re.compile("behaviou?ralcategory"))
        columns = [table.texts(name) for name in table.columns if MODIFIER.fullmatch(column_key(name))]
        modifiers = [()] * len(table) if not columns else map(_modifiers, zip(*columns, strict=True))
        comments = self.texts("Comment start", "Comment")
        lines = table.lines.tolist()
        cells = zip(
            groups.names, groups.tracks, labels, starts, ends, lines, categories, modifiers, strict=True
        )
        above = next(filter(None, groups.names), "")
        for row, (typed, track, label, start, end, line, category, modifier) in enumerate(cells):
            above = name = typed or above
            key = name, groups.coders[row]
            observation = self.observations.get(key)
            if observation is None:
                observation = self.observations[key] = Observation(
                    table.source,
                    name or stated,
                    media=self._media(row),
                    by_model=CODER in (self._variable(boris.CODED_BY, row), groups.coders[row]),
                    stamp=self._variable(boris.STAMP, row),
                    coder=groups.coders[row],
                )
            observation.subject = observation.subject or groups.subjects[row]
            track = "" if track == boris.NO_SUBJECT else track
            code = Code(track, label, start, end, f"row {line}", category, modifier)
            if comments[row]:
                code = code.scored(boris.confidence(comments[row]))
            if row in self.faults:
                observation.faults.append(Fault(code.kind, self.faults[row]))
            elif has_total and row == last:
                observation.refuse(code, "is in a row of totals. Remove the row.")
            elif math.isnan(start):
                observation.refuse(code, "has no time. Fill it in, or remove the row.")
            elif typed != name:
                observation.refuse(code, "names no observation, unlike other rows. Fill it in on each row.")
            else:
                yield row, observation, code

    def _variable(self, name: str, row: int) -> str:
        """The value of a BORIS variable: from its column, or in the old export a row above the header."""
        return self.table.cell(name, row) if self.table.has(name) else self.table.stated(name)

    def _media(self, row: int) -> list[Media]:
        """The files that a BORIS export names. It does not say when those of a further player start."""
        table = self.table

        def cell(*columns: str) -> str:
            name = table.find(*columns)
            return table.cell(name, row) if name else ""

        def number(text: str) -> float | None:
            value = numerals.parse_alone(text)
            return None if value is None or math.isnan(value) else value

        listed = cell("Source", "Media file") or self._stated_players()
        listed = listed or cell("Media file name", "Media file path")
        players = [part.strip(" |") for part in re.split(r"(?i)player #\d+:|\|", listed)]
        lengths = cell("Media duration (s)", "Total length").split("|")
        offset = number(cell("Time offset (s)") or table.stated("Time offset (s)")) or 0.0
        media = []
        for player, files in enumerate(filter(None, players)):
            paths = [path for path in files.split(";") if path not in _NO_VALUE]
            texts = lengths[player].split(";") if player < len(lengths) else []
            durations = list(map(number, texts)) if len(texts) == len(paths) else [None] * len(paths)
            media += boris.consecutive_media(paths, durations, math.nan if player else offset)
        return media

    def _stated_players(self) -> str:
        """List the files above the old export's header in the form that the new export has."""
        players: dict[str, list[str]] = {}
        for row in self.table.preamble:
            if len(row) > 1 and (match := _PLAYER.fullmatch(row[0])):
                players.setdefault(match[1], []).append(row[1])
        return "|".join(map(";".join, players.values()))


def _modifiers(cells: tuple[str, ...]) -> tuple[str, ...]:
    return boris.split_modifiers("|".join(cells))
