"""Who is one person, in both tasks.

A study has a row for each recording. Rows with the same `subject` are of one child, and subjects with the
same `family` are relatives. No split divides a subject or a family.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self, TypeVar

from dyadscope import numerals
from dyadscope.errors import Problems
from dyadscope.spelling import likeness, near_twins

_NO_FAMILY = {"0", "no", *numerals.MISSING}


class Member(Protocol):
    """A recording of a subject: a dataclass in either task."""

    @property
    def name(self) -> str: ...
    @property
    def subject(self) -> str: ...
    @property
    def family(self) -> str | None: ...
    @property
    def subset(self) -> str | None: ...


M = TypeVar("M", bound=Member)


def split_unit(member: Member) -> str:
    """The family, or else the subject: who must stay on one side of a split."""
    return member.family or member.subject


def count_subjects(members: Iterable[Member]) -> int:
    return len({member.subject for member in members})


def check_names(source: object, members: Sequence[Member], problems: Problems) -> None:
    """Refuse names under which one child or family could count as two, or strangers as one family."""
    for kind in ("subject", "family"):
        places = {name: item.name for item in reversed(members) if (name := getattr(item, kind))}
        for twins in near_twins(reversed(places)):
            spelt = " and ".join(f"{name!r} in recording {places[name]}" for name in twins)
            problems.errors.append(f"{source}: a {kind} is spelt {spelt}. Use one spelling.")
        problems.errors += [
            f"{source}, recording {place}: its {kind} is {name}, a long number that a spreadsheet has "
            "rounded. Type it again, in a column formatted as text."
            for name, place in places.items()
            if re.fullmatch(r"\d[.,]\d+[Ee]\+[1-9]\d", name)
        ]
    families, subjects = defaultdict(set), defaultdict(set)
    for item in members:
        families[item.subject].add(split_unit(item))
        subjects[item.family].add(item.subject)
    problems.errors += [
        f"{source}: give all recordings of {subject} the same family."
        for subject, names in families.items()
        if len(names) > 1
    ]
    problems.errors += [
        f"{source}: {len(names)} subjects have the family {family!r}, which may stand for none. "
        "Leave it empty or, if they are one family, give it another name."
        for family, names in subjects.items()
        if family and family.lower() in _NO_FAMILY and len(names) > 1
    ]


def check_sides(source: object, members: Sequence[Member], problems: Problems) -> None:
    """Refuse a stated split that divides a subject or a family."""
    sides: dict[str, dict[str, str]] = defaultdict(dict)
    for item in members:
        if item.subset:
            who = f"family {item.family}" if item.family else item.subject
            sides[who].setdefault(item.subset, item.name)
    for who, examples in sides.items():
        if len(examples) > 1:
            places = " and ".join(f"{name} is in {side}" for side, name in examples.items())
            problems.errors.append(
                f"{source}: {who} is on both sides of the split: {places}. "
                "Put all of their recordings in one subset."
            )


def with_copies_together(
    source: object, members: Sequence[M], contents: Mapping[str, Hashable], what: str, problems: Problems
) -> list[M]:
    """Join subjects who have the same data into one family. `contents` has digests by recording name."""
    by_content: dict[Hashable, list[M]] = defaultdict(list)
    for item in members:
        if item.name in contents:
            by_content[contents[item.name]].append(item)
    joined: dict[str, set[str]] = {}
    for copies in by_content.values():
        if len(units := set(map(split_unit, copies))) == 1:
            continue
        same = f"{', '.join(item.name for item in copies)} are of different people, but have the same {what}"
        if len({item.subset for item in copies if item.subset}) > 1:
            problems.errors.append(
                f"{source}: recordings {same}, on both sides of the split. "
                "Check the files, or put them in one subset."
            )
            continue
        problems.notices.append(
            f"Recordings {same}. They are kept on one side of every split. Check the files."
        )
        units = units.union(*(joined.get(unit, ()) for unit in units))
        joined |= dict.fromkeys(units, units)
    return [
        replace(item, family=min(joined[unit])) if (unit := split_unit(item)) in joined else item  # type: ignore[type-var]
        for item in members
    ]


@dataclass(frozen=True)
class TrainedOn:
    """The people whom a model was trained or validated on. Names are kept as their `likeness`."""

    recordings: frozenset[str] = frozenset()
    subjects: frozenset[str] = frozenset()
    families: frozenset[str] = frozenset()
    contents: frozenset[str] = frozenset()  # digests of their data, which tell a renamed copy

    @classmethod
    def of(cls, members: Sequence[Member], contents: Iterable[str]) -> Self:
        return cls(
            frozenset(likeness(item.name) for item in members),
            frozenset(likeness(item.subject) for item in members),
            frozenset(likeness(item.family) for item in members if item.family),
            frozenset(contents),
        )

    @classmethod
    def of_names(cls, names: Iterable[str]) -> Self:
        """From a run's splits.csv, whose names may be of recordings, subjects or families."""
        alike = frozenset(map(likeness, names))
        return cls(alike, alike, alike)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(*(frozenset(stored[field.name]) for field in fields(cls)))

    def to_json(self) -> dict[str, list[str]]:
        return {field.name: sorted(getattr(self, field.name)) for field in fields(self)}

    def among(self, members: Sequence[Member], contents: Mapping[str, Iterable[str]]) -> set[str]:
        """The names of the recordings of those people, and of their relatives."""
        units = {
            split_unit(item)
            for item in members
            if likeness(item.name) in self.recordings
            or likeness(item.subject) in self.subjects
            or (item.family and likeness(item.family) in self.families)
            or not self.contents.isdisjoint(contents.get(item.name, ()))
        }
        return {item.name for item in members if split_unit(item) in units}
