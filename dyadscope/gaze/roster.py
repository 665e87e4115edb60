"""participants.csv."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dyadscope.errors import Problems, require
from dyadscope.gaze.sources import key
from dyadscope.tables import column_key, read_table

_NOT_COVARIATES = {"participant", "group", "family", "split", "subset", "offset", "recording"}
_ROLES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True)
class Entry:
    place: str
    name: str
    group: str
    covariates: dict[str, str]  # by the column's name in lower case
    family: str
    role: str
    offset: float | None
    recording: str


def read_roster(path: Path, problems: Problems, labelled: bool = True) -> list[Entry]:
    """The sound rows. Groups that differ only in letter case are one group, spelt as it first appears."""
    table = read_table(path, ["participant", "group"] if labelled else ["participant"])
    require(len(table), f"{path} lists nobody. Add a row for each participant.")

    def texts(*names: str) -> list[str]:
        return table.texts(column) if (column := table.find(*names)) else [""] * len(table)

    names, groups, families, picks = map(texts, ("participant", "group", "family", "recording"))
    roles = texts("split", "subset") if labelled else [""] * len(table)
    faults: dict[int, str] = {}
    offsets = table.seconds("offset", "s", faults) if table.has("offset") else np.full(len(table), np.nan)
    problems.errors += faults.values()
    covariates = {key(name): texts(name) for name in table.columns if column_key(name) not in _NOT_COVARIATES}

    entries: dict[str, Entry] = {}
    spellings: dict[str, str] = {}
    family_roles: dict[str, str] = {}
    for row, name in enumerate(names):
        with problems.collect(table.place(row)):
            role, family = _ROLES.get(roles[row].lower(), ""), key(families[row])
            require(name, "the participant has no name. Give one, or remove the row.")
            require(key(name) not in entries, f"{name} is listed twice. Keep one row for each person.")
            require(groups[row] or not labelled, f"{name} has no group. Give one, or remove the row.")
            require(role or not any(roles), f"{name}'s split is {roles[row]!r}. Write train, val or test.")
            require(
                not family or family_roles.setdefault(family, role) == role,
                f"family {families[row]} is on two sides of the split. Put its members on one side.",
            )
            entries[key(name)] = Entry(
                table.place(row),
                name,
                spellings.setdefault(key(groups[row]), groups[row]),
                {covariate: values[row] for covariate, values in covariates.items()},
                family,
                role,
                None if np.isnan(offsets[row]) else float(offsets[row]),
                picks[row],
            )
    return list(entries.values())
