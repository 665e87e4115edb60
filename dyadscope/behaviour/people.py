"""Checks that no child can be on two sides of a split, under one name or under two."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from dyadscope import numerals
from dyadscope.behaviour.study import Recording
from dyadscope.errors import Problems
from dyadscope.spelling import near_twins

_SAMPLES, _SAMPLE_BYTES = 8, 1 << 14


def check_names(root: Path, recordings: Sequence[Recording], problems: Problems) -> None:
    for kind in ("subject", "family"):
        places = {name: item.name for item in reversed(recordings) if (name := getattr(item, kind))}
        for twins in near_twins(reversed(places)):
            spelt = " and ".join(f"{name!r} in recording {places[name]}" for name in twins)
            problems.errors.append(f"{root}: a {kind} is spelt {spelt}. Use one spelling.")
        problems.errors += [
            f"{root}, recording {place}: its {kind} is {name}, a long number that a spreadsheet has rounded. "
            "Type it again, in a column formatted as text."
            for name, place in places.items()
            if re.fullmatch(r"\d[.,]\d+E\+[1-9]\d", name)
        ]
    families, members = defaultdict(set), defaultdict(set)
    for item in recordings:
        families[item.subject].add(item.person)
        members[item.family].add(item.subject)
    problems.errors += [
        f"{root}: give all recordings of {subject} the same family."
        for subject, names in families.items()
        if len(names) > 1
    ]
    problems.errors += [
        f"{root}: {len(subjects)} subjects have the family {family!r}, which may stand for none. "
        "Leave it empty or, if they are one family, give it another name."
        for family, subjects in members.items()
        if family and family.lower() in numerals.MISSING and len(subjects) > 1
    ]


def check_sides(root: Path, recordings: Sequence[Recording], problems: Problems) -> None:
    sides: dict[str, dict[str, str]] = defaultdict(dict)
    for recording in recordings:
        if recording.subset:
            sides[recording.person].setdefault(recording.subset, recording.name)
    for person, examples in sides.items():
        if len(examples) > 1:
            places = " and ".join(f"{name} is in {side}" for side, name in examples.items())
            problems.errors.append(
                f"{root}: {person} is on both sides of the split: {places}. "
                "Put all of one person's recordings in one subset."
            )


def with_copies_together(root: Path, recordings: Sequence[Recording], problems: Problems) -> list[Recording]:
    """People who share a video or a feature file become one family, which no split divides."""
    by_outline: dict[Hashable, list[Recording]] = defaultdict(list)
    for item in recordings:
        if features := item.features:
            by_outline[features.steps, features.checksum].append(item)
        elif item.video:
            by_outline[item.video.stat().st_size].append(item)
    by_content: dict[bytes, list[Recording]] = defaultdict(list)
    for item in (item for group in by_outline.values() if len(group) > 1 for item in group):
        if item.is_coded and (content := _content(item)):
            by_content[content].append(item)

    joined: dict[str, set[str]] = {}
    for copies in by_content.values():
        if len(people := {item.person for item in copies}) == 1:
            continue
        same = (
            f"ecordings {', '.join(item.name for item in copies)} are of different people, "
            f"but have the same {'features' if copies[0].features else 'video'}"
        )
        if len({item.subset for item in copies} - {None}) > 1:
            problems.errors.append(
                f"{root}: r{same}, on both sides of the split. Check the files, or put them in one subset."
            )
            continue
        problems.notices.append(f"R{same}. They are kept on one side of every split. Check the files.")
        people = people.union(*(joined.get(person, ()) for person in people))
        joined |= dict.fromkeys(people, people)
    return [
        replace(item, family=min(joined[item.person])) if item.person in joined else item
        for item in recordings
    ]


def _content(item: Recording) -> bytes | None:
    """A digest of samples. None for features that never change, and so show nothing of anyone."""
    if features := item.features:
        return (
            hashlib.sha256(values.tobytes()).digest()
            if ((values := features.read()) != values[0]).any()
            else None
        )
    assert item.video
    with item.video.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.sha256(b"%d" % size)
        for sample in range(_SAMPLES):
            file.seek(size * sample // _SAMPLES)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.digest()
