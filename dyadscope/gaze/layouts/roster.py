"""Reading participants.csv."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dyadscope.errors import Problems, require
from dyadscope.gaze.columns import LATEST_S, labels
from dyadscope.io import numerals
from dyadscope.io.sheets import find_columns, seconds
from dyadscope.io.spelling import label_key, name_key, require_distinct
from dyadscope.io.tables import NoHeaderError, Table, column_key, read_table
from dyadscope.people import check_names, check_sides, check_visits
from dyadscope.splits import parse_role

MAX_GROUPS = 50
MAX_COVARIATES = 500

_NAMED = "(id|name|no|number)?"
_COLUMNS = {
    "participant": re.compile(f"participant{_NAMED}"),
    "group": re.compile("group"),
    "recording": re.compile(f"recording{_NAMED}"),
}
_ABOUT_A_RECORDING = re.compile("recording..+")  # such as `recording time`, which is no slip for `recording`
_FOLDS = {"group": label_key, "subject": name_key}


@dataclass(frozen=True)
class RosterEntry:
    name: str
    place: str  # for messages
    group: str = ""
    covariates: dict[str, str] = field(default_factory=dict)  # by the `name_key` of the column's name
    measures: dict[str, float] = field(default_factory=dict)  # the covariates that are numbers
    subject: str = ""  # empty for a file that no table lists
    family: str | None = None
    subset: str | None = None
    offset: float | None = None
    recording: str = ""


def read_roster(path: Path, problems: Problems, labelled: bool = True) -> list[RosterEntry]:
    """Read the valid rows of participants.csv.

    The sound rows. Groups or subjects that differ only in letter case are one, spelt as at first.
    """
    try:
        table = read_table(path, [_COLUMNS["participant"], _COLUMNS["group"]][: 1 + labelled])
    except NoHeaderError:
        table = read_table(path, ["participant", "group"][: 1 + labelled])  # raises, naming the missing one
    require(len(table), f"{path} lists nobody. Add a row for each participant.")
    columns = find_columns(table, _COLUMNS, [] if table.find(_ABOUT_A_RECORDING) else ["recording"], problems)

    def texts(role: str) -> list[str]:
        if role not in columns:
            return [""] * len(table)
        spellings, indices = labels(table, columns[role], _FOLDS.get(role, str))
        return [spellings[index] for index in indices]

    names, groups, subjects, families, picks = map(
        texts, ("participant", "group", "subject", "family", "recording")
    )
    roles = texts("split") if labelled else [""] * len(table)
    has_split, offsets = any(roles), _offsets(table, columns.get("offset"), problems)
    covariates = {name_key(name): name for name in _covariates(table, columns)}
    values = {covariate: table.texts(name) for covariate, name in covariates.items()}
    measures = {covariate: _measure(table, name) for covariate, name in covariates.items() if labelled}

    entries: dict[str, RosterEntry] = {}
    for row, name in enumerate(names):
        with problems.collect(table.place(row)):
            role = parse_role(roles[row])
            require(name_key(name), "the participant has no name. Give one, or remove the row.")
            require(
                name_key(name) not in entries,
                f"{name} is listed twice. Keep one row or, for repeat visits, give each its own name and "
                "add a `subject` column.",
            )
            require(
                name_key(groups[row]) or not labelled, f"{name} has no group. Give one, or remove the row."
            )
            require(role or not has_split, f"{name} has no split. Write train, val or test.")
            require(
                name_key(subjects[row]) or "subject" not in columns or not labelled,
                f"{name} has no subject. Name the child in the column {columns.get('subject')!r}.",
            )
            entries[name_key(name)] = RosterEntry(
                name,
                f"{table.place(row)}, {name}",
                groups[row],
                {covariate: cells[row] for covariate, cells in values.items()},
                {covariate: numbers[row] for covariate, numbers in measures.items() if numbers},
                subjects[row] if name_key(subjects[row]) else name,
                name_key(families[row]) or None,
                role,
                None if np.isnan(offsets[row]) else float(offsets[row]),
                picks[row],
            )
    found = list(entries.values())
    if labelled:
        _check_groups(found, path, problems)
        check_names(path, found, problems)
        check_sides(path, found, problems)
        has_visits = len({entry.subject for entry in found}) < len(found)
        if column_key(columns.get("subject", "id")) == "id" and not has_visits:  # `id` may number the rows
            check_visits(path, found, problems, [entry.group for entry in found])
    return found


def _check_groups(entries: list[RosterEntry], path: Path, problems: Problems) -> None:
    groups = {entry.group: entry.place for entry in entries}
    require(
        len(groups) <= MAX_GROUPS,
        f"{path} has {len(groups)} groups, and the limit is {MAX_GROUPS}. Check its group column.",
    )
    with problems.collect():
        require_distinct(groups, "groups")
    visits: dict[str, dict[str, str]] = {}
    for entry in entries:
        visits.setdefault(entry.subject, {}).setdefault(entry.group, entry.name)
    for subject, examples in visits.items():
        if len(examples) > 1:
            places = " and ".join(f"{name} is in {group}" for group, name in examples.items())
            problems.errors.append(
                f"{path}: subject {subject} is in more than one group: {places}. Give all of a child's "
                "visits one group or, if these are different children, give each their own subject."
            )


def _offsets(table: Table, column: str | None, problems: Problems) -> np.ndarray:
    if column is None:
        return np.full(len(table), np.nan)
    faults: dict[int, str] = {}
    offsets = seconds(table, column, faults)
    problems.errors += faults.values()
    return offsets.clip(-LATEST_S, LATEST_S)


def _covariates(table: Table, columns: dict[str, str]) -> list[str]:
    names = [name for name in table.columns if name not in columns.values() and column_key(name) != "subset"]
    require(
        len(names) <= MAX_COVARIATES,
        f"{table.source} has over {MAX_COVARIATES} covariates. Keep those that matter.",
    )
    return names


def _measure(table: Table, column: str) -> list[float]:
    """Where most of a covariate's cells are numbers, those, with NaN for the rest. Otherwise nothing."""
    given = [text for text in table.texts(column) if name_key(text) not in numerals.MISSING]
    if 2 * sum(any(numerals.parse(text, mark) is not None for mark in ".,") for text in given) <= len(given):
        return []
    return table.numbers(column, {}).clip(-1e100, 1e100).tolist()
