"""Who is one person, in both tasks.

A study has a row for each recording. Rows with the same `subject` are of one child, and subjects with the
same `family` are relatives. No split divides a subject or a family.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Protocol, Self, TypeVar

from dyadscope.errors import Problems, listed, log_notices, require
from dyadscope.io import numerals
from dyadscope.io.spelling import likeness, name_key, near_twins
from dyadscope.visits import SUFFIX, child_in, ids_in, repeat_in_small_groups, words_in

_KINDS = ("name", "subject", "family")
_NO_FAMILY = {"0", "no", *numerals.MISSING}
_ID_HEADING = re.compile(r"(?:id|identifier|mrn)\W*$|^id(?![a-z])", re.IGNORECASE)
_ID_VALUE = re.compile(r"[^\W\d_]+[ _-]?\d\w*")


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
    @property
    def covariates(self) -> Mapping[str, str]: ...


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
    by_subset: dict[str, dict[str, str]] = defaultdict(dict)
    for item in members:
        if item.subset:
            who = f"family {item.family}" if item.family else item.subject
            by_subset[who].setdefault(item.subset, item.name)
    for who, examples in by_subset.items():
        if len(examples) > 1:
            places = " and ".join(f"{name} is in {subset}" for subset, name in examples.items())
            problems.errors.append(
                f"{source}: {who} is on both sides of the split: {places}. "
                "Put all of their recordings in one subset."
            )


def check_visits(
    source: object, members: Sequence[Member], problems: Problems, groups: Sequence[str] = ()
) -> None:
    """For recordings with no subject: refuse what look like visits of one child, and report doubtful names.

    `groups` has each member's group, where the study has groups.
    """
    doubtful = []
    for sign, children in _signs_of_a_child(members, groups):
        for visits in _alike(members, children):
            if len(set(map(split_unit, visits))) > 1:
                problems.errors.append(
                    f"{source}: {_names(visits)} look like visits of one child, by {sign}. That child would "
                    "be both trained on and tested. Give each recording a `subject` that names its child, "
                    "even if all are different children."
                )
                return
            doubtful.append(visits)
    if doubtful := doubtful or _alike(members, [child_in(item.name, SUFFIX) for item in members]):
        problems.notices.append(
            f"{_names(doubtful[0])} count as different children. If they are visits of one, give them one "
            f"`subject` in {source}."
        )


def _signs_of_a_child(members: Sequence[Member], groups: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each thing that may name the child, with its value for each member. An empty one is unknown."""

    def within_groups(values: Iterable[str]) -> list[str]:
        return [value and f"{group} {value}" for value, group in zip_longest(values, groups)]

    stems, ids = [" ".join(words_in(item.name)) for item in members], [ids_in(item.name) for item in members]
    yield "their names", [child_in(item.name) for item in members]
    recur = repeat_in_small_groups(stems)
    yield "their names", [stem if own or recur else "" for stem, own in zip(stems, ids, strict=True)]
    if groups:  # which tell ASD_01 from TD_01, so that the word before a number is not needed
        ids = [[one.split()[-1] for one in own] for own in ids]
    yield "their names", within_groups(map(" ".join, ids))
    for part in zip_longest(*ids, fillvalue=""):
        if repeat_in_small_groups(part):
            yield "their names", within_groups(part)
    for heading in dict.fromkeys(heading for item in members for heading in item.covariates):
        cells = [name_key(item.covariates.get(heading, "")) for item in members]
        cells = ["" if cell in numerals.MISSING else cell for cell in cells]
        is_id = _ID_HEADING.search(heading) or all(map(_ID_VALUE.fullmatch, filter(None, cells)))
        if is_id and repeat_in_small_groups(cells):
            yield f"their {heading!r}", within_groups(cells)


def _alike(members: Sequence[Member], children: Sequence[str]) -> list[list[Member]]:
    by_child = defaultdict(list)
    for member, child in zip(members, children, strict=True):
        by_child[child].append(member)
    return [visits for child, visits in by_child.items() if child and len(visits) > 1]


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
        """Record the people of these recordings.

        `contents` has digests of each recording's data, which identify a renamed copy.
        """
        names = [key for item in members for key in _name_keys(item)]
        names += _child_keys(
            {name: split_unit(item) for item in members for name in (item.name, item.subject)}
        )
        return cls(
            frozenset([*names, *(_key("data", one) for own in contents.values() for one in own)]), simulated
        )

    @classmethod
    def of_names(cls, names: Iterable[str]) -> Self:
        """Record people by the names in a run's splits.csv: of recordings, subjects or families."""
        units = {name: child_in(name) for name in names}
        keys = [_key(kind, likeness(name)) for name in units for kind in _KINDS]
        return cls(frozenset([*keys, *_child_keys(units)]))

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
            units |= {
                split_unit(item)
                for item in members
                if not self.keys.isdisjoint([*_name_keys(item), *_guessed_keys(item)])
            }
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
    return [_key(kind, likeness(name)) for kind in _KINDS if (name := getattr(member, kind))]


def _child_keys(units: Mapping[str, str]) -> list[str]:
    """Digests of the children's names, also in each shorter form that still tells these people apart."""
    children = [child_in(name) for name in units]
    for shorten in (words_in, ids_in):
        short = {name: form for name in units if (form := " ".join(shorten(name)))}
        if len({(form, units[name]) for name, form in short.items()}) == len(set(short.values())):
            children += short.values()
    return [_key("child", likeness(child)) for child in children]


def _guessed_keys(member: Member) -> list[str]:
    """For a recording with no subject, whose visit it may be: `p01` for `T2_p01` or `p01_freeplay`."""
    if member.subject != member.name:
        return []
    words, ids = words_in(member.name), ids_in(member.name)
    starts = [" ".join(words[:end]) for end in range(1, len(words) + 1)]
    children = [child_in(member.name), *starts, " ".join(ids), *(one for one in ids if not one.isdecimal())]
    return [_key("child", likeness(child)) for child in children if child]


def _key(kind: str, text: str) -> str:
    return hashlib.sha256(os.fsencode(f"{kind} {text}")).hexdigest()[:12]
