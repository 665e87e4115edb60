"""Who is one person, in both tasks.

A study has a row for each recording. Rows with the same `subject` are of one child, and subjects with the
same `family` are relatives. No split divides a subject or a family.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

from dyadscope import numerals
from dyadscope.errors import Problems, listed, log_notices, require
from dyadscope.spelling import likeness, near_twins
from dyadscope.visits import SUFFIX, VISIT, child_in

_KINDS = ("name", "subject", "family")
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


def check_visits(source: object, members: Sequence[Member], problems: Problems) -> None:
    """For recordings with no subject: refuse names that plainly are visits, and report doubtful ones."""
    remedy = "Give each recording a `subject` that names its child, even if all are different children."
    plain = _alike(members, VISIT)
    if apart := [visits for visits in plain if len(set(map(split_unit, visits))) > 1]:
        problems.errors.append(
            f"{source}: {_names(apart[0])} look like visits of one child, who would be both trained on and "
            f"tested. {remedy}"
        )
    elif doubtful := plain or _alike(members, SUFFIX):
        problems.notices.append(
            f"{_names(doubtful[0])} count as different children. If they are visits of one, give them one "
            f"`subject` in {source}."
        )


def _alike(members: Iterable[Member], marker: re.Pattern[str]) -> list[list[Member]]:
    by_child = defaultdict(list)
    for member in members:
        by_child[child_in(member.name, marker)].append(member)
    return [visits for visits in by_child.values() if len(visits) > 1]


def _names(visits: Sequence[Member]) -> str:
    return " and ".join(visit.name for visit in visits[:2])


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
    """The people whom a model was trained or validated on, as short digests of their names and data."""

    keys: frozenset[str] = frozenset()
    simulated: bool = False  # every simulated study uses the same names, so they alone show nothing

    @classmethod
    def of(
        cls, members: Sequence[Member], contents: Mapping[str, Iterable[str]], simulated: bool = False
    ) -> Self:
        """`contents` has digests of each recording's data, which tell a renamed copy."""
        names = [key for item in members for key in _name_keys(item)]
        names += [_child_key(name) for item in members for name in (item.name, item.subject)]
        return cls(
            frozenset([*names, *(_key("data", one) for own in contents.values() for one in own)]), simulated
        )

    @classmethod
    def of_names(cls, names: Iterable[str]) -> Self:
        """From a run's splits.csv, whose names may be of recordings, subjects or families."""
        keys = (
            key for name in names for key in (_child_key(name), *(_key(k, likeness(name)) for k in _KINDS))
        )
        return cls(frozenset(keys))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(frozenset(stored["keys"]), bool(stored["simulated"]))

    def to_json(self) -> dict[str, Any]:
        return {"keys": sorted(self.keys), "simulated": self.simulated}

    def __or__(self, other: "TrainedOn") -> "TrainedOn":
        return TrainedOn(self.keys | other.keys, self.simulated and other.simulated)

    def among(self, members: Sequence[Member], contents: Mapping[str, Iterable[str]]) -> set[str]:
        """The names of the recordings of those people, and of their relatives."""
        units = {
            split_unit(item)
            for item in members
            if any(_key("data", content) in self.keys for content in contents.get(item.name, ()))
        }
        if units or not self.simulated:
            units |= {split_unit(item) for item in members if not self.keys.isdisjoint(_name_keys(item))}
        return {item.name for item in members if split_unit(item) in units}

    def others(self, members: Sequence[M], contents: Mapping[str, Iterable[str]]) -> list[M]:
        """The recordings that are a fair test of the model. A notice names the rest."""
        seen = self.among(members, contents)
        unseen = [item for item in members if item.name not in seen]
        require(unseen, "The model was trained on everyone who would be tested. Test it on other people.")
        log_notices(
            [f"Left out of the test, as the model was trained on them: {listed(sorted(seen))}."] * bool(seen)
        )
        return unseen


def _name_keys(member: Member) -> list[str]:
    """A recording with no subject is also known by its name without the visit: `p01_visit4` by `p01`."""
    keys = [_key(kind, likeness(name)) for kind in _KINDS if (name := getattr(member, kind))]
    return [*keys, _child_key(member.name)] if member.subject == member.name else keys


def _child_key(name: str) -> str:
    return _key("child", likeness(child_in(name)))


def _key(kind: str, text: str) -> str:
    return hashlib.sha256(os.fsencode(f"{kind} {text}")).hexdigest()[:12]
