"""participants.csv."""

import difflib
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dyadscope import numerals
from dyadscope.errors import InputError, Problems, require
from dyadscope.gaze.columns import LATEST_S, labels
from dyadscope.gaze.names import key, label_key, require_distinct
from dyadscope.splits import parse_role
from dyadscope.tables import NoHeaderError, Table, column_key, read_table

MAX_GROUPS = 50
MAX_COVARIATES = 500

_NAMED = "(id|name|no|number)?"
_COLUMNS = {
    "participant": re.compile(f"participant{_NAMED}"),
    "group": re.compile("group"),
    "family": re.compile(f"family{_NAMED}|families"),
    "split": re.compile("split|subset"),
    "offset": re.compile("(video|clock)?offset(s|secs?|seconds|ms|msec|milliseconds)?"),
    "recording": re.compile(f"recording{_NAMED}"),
}
_MISSPELT = 0.88  # difflib's ratio: one letter too few or too many


@dataclass(frozen=True)
class Entry:
    name: str
    place: str  # for messages
    group: str = ""
    covariates: dict[str, str] = field(default_factory=dict)  # by the `key` of the column's name
    measures: dict[str, float] = field(default_factory=dict)  # the covariates that are numbers
    family: str = ""
    role: str = ""
    offset: float | None = None
    recording: str = ""


def read_roster(path: Path, problems: Problems, labelled: bool = True) -> list[Entry]:
    """The sound rows. Groups that differ only in letter case are one group, spelt as it first appears."""
    try:
        table = read_table(path, [_COLUMNS["participant"], _COLUMNS["group"]][: 1 + labelled])
    except NoHeaderError:
        table = read_table(path, ["participant", "group"][: 1 + labelled])  # to be told which one is missing
    require(len(table), f"{path} lists nobody. Add a row for each participant.")
    columns = {role: table.find(role, pattern) or role for role, pattern in _COLUMNS.items()}

    def texts(role: str) -> list[str]:
        spellings, indices = labels(table, columns[role], label_key if role == "group" else str)
        return [spellings[index] for index in indices]

    names, groups, families, picks = map(texts, ("participant", "group", "family", "recording"))
    roles = texts("split") if labelled else [""] * len(table)
    has_split, offsets = any(roles), _offsets(table, columns["offset"], problems)
    covariates = {key(name): name for name in _covariates(table, columns, problems)}
    values = {covariate: table.texts(name) for covariate, name in covariates.items()}
    measures = {covariate: _measure(table, name) for covariate, name in covariates.items() if labelled}

    entries: dict[str, Entry] = {}
    family_roles: dict[str, str] = {}
    for row, name in enumerate(names):
        with problems.collect(table.place(row)):
            role, family = parse_role(roles[row]) or "", key(families[row])
            require(key(name), "the participant has no name. Give one, or remove the row.")
            require(key(name) not in entries, f"{name} is listed twice. Keep one row for each person.")
            require(key(groups[row]) or not labelled, f"{name} has no group. Give one, or remove the row.")
            require(role or not has_split, f"{name} has no split. Write train, val or test.")
            require(
                not family or family_roles.setdefault(family, role) == role,
                f"family {families[row]} is on two sides of the split. Put its members on one side.",
            )
            entries[key(name)] = Entry(
                name,
                f"{table.place(row)}, {name}",
                groups[row],
                {covariate: cells[row] for covariate, cells in values.items()},
                {covariate: numbers[row] for covariate, numbers in measures.items() if numbers},
                family,
                role,
                None if np.isnan(offsets[row]) else float(offsets[row]),
                picks[row],
            )
    if labelled:
        _check_groupings(list(entries.values()), path, problems)
    return list(entries.values())


def _check_groupings(entries: list[Entry], path: Path, problems: Problems) -> None:
    groups = {entry.group: entry.place for entry in entries}
    require(
        len(groups) <= MAX_GROUPS,
        f"{path} has {len(groups)} groups, and the limit is {MAX_GROUPS}. Check its group column.",
    )
    with problems.collect():
        require_distinct(groups, "groups")
    for family, members in Counter(entry.family for entry in entries).items():
        if family and members > 1 and family in ("0", "no", *numerals.MISSING):
            problems.errors.append(
                f"{path}: {members} people have the family {family!r}, which could mean none. "
                "Empty those cells, or give the family another name."
            )


def _offsets(table: Table, column: str, problems: Problems) -> np.ndarray:
    if not table.has(column):
        return np.full(len(table), np.nan)
    faults: dict[int, str] = {}
    unit = "ms" if re.search("ms|milli", column_key(column)) else "s"
    offsets = table.seconds(column, unit, faults)
    problems.errors += faults.values()
    return offsets.clip(-LATEST_S, LATEST_S)


def _covariates(table: Table, columns: dict[str, str], problems: Problems) -> list[str]:
    """Every other column. One that was meant as `family`, say, would silently lose its effect."""
    names = [name for name in table.columns if name not in columns.values() and column_key(name) != "subset"]
    if len(names) > MAX_COVARIATES:
        raise InputError(f"{table.source} has over {MAX_COVARIATES} covariates. Keep those that matter.")
    absent = [role for role, column in columns.items() if not table.has(column)]
    for name in names:
        for role in difflib.get_close_matches(column_key(name), absent, 1, _MISSPELT):
            problems.errors.append(
                f"{table.source}: did you mean {role!r} by the column {name!r}? Correct it, or give the "
                "covariate a name less like it."
            )
    return names


def _measure(table: Table, column: str) -> list[float]:
    """Where most of a covariate's cells are numbers, those, with NaN for the rest. Otherwise nothing."""
    given = [text for text in table.texts(column) if key(text) not in numerals.MISSING]
    if 2 * sum(any(numerals.parse(text, mark) is not None for mark in ".,") for text in given) <= len(given):
        return []
    return table.numbers(column, {}).clip(-1e100, 1e100).tolist()
