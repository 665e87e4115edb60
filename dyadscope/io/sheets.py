"""The columns of a study's table of recordings, which mean the same in both tasks."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from dyadscope.errors import Problems, require
from dyadscope.io import numerals
from dyadscope.io.tables import ColumnMap, Table, column_key
from dyadscope.visits import repeat_in_small_groups

ID = "(?:id|identifier|name|no|nr|num|number|code)"
UNIT = "(?:s|secs?|seconds|ms|msec|milliseconds)"
_PERSON = "(?:subject|subj|sub|child|infant|baby|toddler|kid|participant|person|patient|dyad)"
SUBJECT = re.compile(f"{_PERSON}{ID}?|p?id")
DYAD = re.compile(f"dyad{ID}?")
_PARENT = "(?:mother|mom|mum|father|dad|parent|caregiver)"
FAMILY = re.compile(f"(?:family|fam|household|sibship|twinpair){ID}?|families|(?:{_PARENT}|pair)id")
_SHARED = {
    "split": re.compile("split|subset"),
    "offset": re.compile(f"(?:video|clock)?offset{UNIT}?"),
}
_SURE_FAMILY = re.compile(f"family{ID}?|families|(?:fam|household|sibship|twinpair)(?:id|identifier|name)")
# As often a covariate, such as a household's size or a twin's birth order, as a name.
_LOOSE_FAMILY = re.compile(
    f"{FAMILY.pattern}|(?:twin|sib|sibling)s?(?:pair|set)?{ID}?|pair{ID}?|{_PARENT}{ID}"
)
_MOST_SIBLINGS = 4
_QUALIFIER = re.compile(f"(?<=.)(?:{ID}|time|secs?|seconds|ms|milliseconds|frames)$")
_MISSPELT = 0.82  # difflib's ratio
_FLAGS = {"yes", "no", "y", "n", "true", "false", *numerals.MISSING}


def find_columns(
    table: Table, own: Mapping[str, re.Pattern[str]], guarded: Collection[str], problems: Problems
) -> dict[str, str]:
    """The table's column for each role that it has: the task's `own`, subject, family, split and offset.

    Every other column is a covariate. One that looks like a misspelling of a shared role, or of one of
    `guarded`, is refused, since the role would silently have no effect.
    """
    patterns = {**own, **_SHARED}
    columns = {role: name for role, pattern in patterns.items() if (name := table.find(role, pattern))}
    # Beside `subject`, a dyad may hold two children, who then stay together as a family does.
    dyads = [name for name in table.columns if DYAD.fullmatch(column_key(name)) and table.has("subject")]
    if subject := _subject_column(
        table, [one for one in table.columns if one not in [*columns.values(), *dyads]]
    ):
        columns["subject"] = subject
    loose = [name for name in table.columns if _LOOSE_FAMILY.fullmatch(column_key(name))]
    loose += [name for name in dyads if subject and _joins_subjects(table, name, subject)]
    named = (name for name in loose if _names_families(table, name, subject))
    if family := table.find("family", _SURE_FAMILY, re.compile("(?:mother|parent)id")) or next(named, None):
        columns["family"] = family
    absent = {
        column_key(role): role for role in ("subject", "family", *_SHARED, *guarded) if role not in columns
    }
    for name in table.columns:
        if name not in columns.values():
            typed = _QUALIFIER.sub("", column_key(name))
            alike = [key for key in absent if abs(len(key) - len(typed)) <= 2]  # `subject age` is no typo
            for key in difflib.get_close_matches(typed, alike, 1, _MISSPELT):
                problems.errors.append(
                    f"{table.source}: did you mean {absent[key]!r} by the column {name!r}? Name it so, "
                    "with any times in seconds, or give the covariate a name less like it."
                )
    return columns


def seconds(table: Table, column: str, faults: dict[int, str]) -> np.ndarray:
    """A column of times, in the unit that its header states or else in seconds."""
    unit = "ms" if re.search("(ms|msec|milliseconds)$", column_key(column)) else None
    return table.seconds(column, unit or ColumnMap().unit_of(table, column) or "s", faults)


def _joins_subjects(table: Table, column: str, subject: str) -> bool:
    pairs = {pair for pair in zip(table.texts(column), table.texts(subject), strict=True) if all(pair)}
    return len(dict(pairs)) < len(pairs)


def _names_families(table: Table, column: str, subject: str | None) -> bool:
    """Whether the column holds names, such as H07 or Smith, and not a covariate's levels or counts."""
    subjects = table.texts(subject) if subject else map(str, range(len(table)))
    pairs = set(zip(table.texts(column), subjects, strict=True))
    sizes = Counter(names := [name for name, _ in pairs if name and name.lower() not in _FLAGS])
    is_id = column_key(column).endswith("id")
    is_coded = all(len(name) > 1 and (is_id or re.search(r"\d", name)) for name in sizes)
    are_small = 0 < max(sizes.values(), default=0) <= _MOST_SIBLINGS
    return repeat_in_small_groups(names) or (are_small and (is_coded or len(sizes) > 2 * _MOST_SIBLINGS))


def _subject_column(table: Table, names: list[str]) -> str | None:
    """`subject` wins, then a heading such as `child ID`, then one such as `child`."""

    def rank(name: str) -> tuple[bool, bool]:
        return column_key(name) != "subject", not re.fullmatch(f"{_PERSON}{ID}", column_key(name))

    def is_flag(name: str) -> bool:
        return column_key(name) != "subject" and {text.lower() for text in table.texts(name)} <= _FLAGS

    found = sorted(
        (name for name in names if SUBJECT.fullmatch(column_key(name)) and not is_flag(name)), key=rank
    )
    for other in found[1:]:
        if rank(other) == rank(found[0]) or re.fullmatch(f"{_PERSON}id", column_key(other)):
            require(
                not _joins_subjects(table, other, found[0]),
                f"{table.source}: the columns {found[0]!r} and {other!r} disagree on which rows are of one "
                "child. Name the child's column `subject`, and correct or rename the other.",
            )
    return found[0] if found else None
