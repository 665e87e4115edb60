"""The paper's protocol: random splits by participant, with the two groups balanced afresh in each."""

from collections.abc import Mapping

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.gaze.study import Case, GazeStudy
from dyadscope.splits import ROLES, Split, hold_out

Labels = Mapping[str, bool]  # whether each participant is in the case group

TEST_SHARE, VAL_SHARE = 0.2, 0.15
_ATTEMPTS = 100  # large families can leave a subset without one of the groups


def numbered_split(
    study: GazeStudy,
    case: Case,
    test_share: float,
    val_share: float,
    seed: int,
    number: int,
    shuffle: int = 0,
) -> tuple[dict[str, bool], Split]:
    """A comparison's labels and one of its splits. A `shuffle` from 1 permutes the labels first.

    Each follows from the seed and its own numbers, so every process draws the same one.
    """
    index, labels = study.cases.index(case), study.labels(case)
    if shuffle:
        labels = shuffled_labels(study, labels, np.random.default_rng([seed, index, shuffle]))
    try:
        rng = np.random.default_rng([seed, index, shuffle, number + 1])
        return labels, draw_split(study, labels, test_share, val_share, rng)
    except InputError as error:
        raise InputError(f"{study.root}, {case.name} against {case.control}: {error}") from None


def draw_split(
    study: GazeStudy, labels: Labels, test_share: float, val_share: float, rng: np.random.Generator
) -> Split:
    """Split one comparison's people into training, validation and test sets.

    The study's own split if it has one, and otherwise a balanced one. A child's visits go as one.
    """
    subjects = study.subjects()
    children, families, roles = _children(study, labels)
    if study.has_split:
        split = given_split(children, families, roles, val_share, rng)
    else:
        split = balanced_split(children, families, test_share, val_share, rng)
    by_subset = split.roles()
    return Split(
        *(tuple(name for name in sorted(labels) if by_subset.get(subjects[name]) == role) for role in ROLES)
    )


def shuffled_labels(study: GazeStudy, labels: Labels, rng: np.random.Generator) -> dict[str, bool]:
    """The labels shuffled among children, within each subset of a study's own split."""
    children, families, roles = _children(study, labels)
    shuffled, subjects = permuted(children, roles, families, rng), study.subjects()
    return {name: shuffled[subjects[name]] for name in labels}


def balanced_split(
    labels: Labels, families: Mapping[str, str], test_share: float, val_share: float, rng: np.random.Generator
) -> Split:
    """Draw a random split with balanced groups.

    Each subset holds as many cases as controls. The larger group's surplus sits this split out.
    `val_share` is a share of the training set. A family is never divided between subsets.
    """
    smaller = min(sum(labels.values()), len(labels) - sum(labels.values()))
    test = max(1, round(test_share * smaller))
    val = max(1, round(val_share * (smaller - test)))
    places = {"test": test, "val": val, "train": smaller - test - val}
    members = _by_family(labels, families)

    for _ in range(_ATTEMPTS):
        by_subset: dict[str, tuple[list[str], list[str]]] = {role: ([], []) for role in places}
        for index in rng.permutation(len(members)):
            family = members[index]
            free = (
                role for role in places if any(len(by_subset[role][labels[p]]) < places[role] for p in family)
            )
            if role := next(free, None):
                for person in family:
                    by_subset[role][labels[person]].append(person)
        counts = {role: min(places[role], *map(len, by_subset[role])) for role in places}
        if min(counts.values()) > 0:
            break
    require(
        min(counts.values()) > 0,
        f"The smaller group numbers {smaller}: too few to put unrelated people of both groups in "
        "training, validation and test. Add people, or lower the shares under --evaluation.",
    )
    return Split(
        *(tuple(sorted(p for group in by_subset[role] for p in group[: counts[role]])) for role in ROLES)
    )


def given_split(
    labels: Labels,
    families: Mapping[str, str],
    roles: Mapping[str, str],
    val_share: float,
    rng: np.random.Generator,
) -> Split:
    """The study's own split. Where it names no validation people, they come from each training group."""
    train, val, test = ({person for person in labels if roles[person] == role} for role in ROLES)
    for label in () if val else (False, True):
        _, held = hold_out({families[p] for p in train | val if labels[p] == label}, val_share, rng)
        val |= {person for person in train if families[person] in held}
    train -= val
    require(
        {labels[person] for person in train} == {False, True} and test,
        "The split needs both groups in `train`, and someone in `test`. Correct participants.csv.",
    )
    return Split(*(tuple(sorted(subset)) for subset in (train, val, test)))


def permuted(
    labels: Labels, strata: Mapping[str, object], families: Mapping[str, str], rng: np.random.Generator
) -> dict[str, bool]:
    """The labels shuffled within each stratum. Families of one size swap theirs whole."""
    blocks: dict[tuple[object, int], list[list[str]]] = {}
    for family in _by_family(labels, families):
        blocks.setdefault((strata[family[0]], len(family)), []).append(family)
    shuffled: dict[str, bool] = {}
    for alike in blocks.values():
        for family, donor in zip(alike, rng.permutation(len(alike)), strict=True):
            shuffled.update(
                zip(family, rng.permutation([labels[p] for p in alike[donor]]).tolist(), strict=True)
            )
    return shuffled


def _children(study: GazeStudy, labels: Labels) -> tuple[Labels, dict[str, str], dict[str, str]]:
    """By subject: the label, the family, and the subset that the study states."""
    people, families = [study.participants[name] for name in labels], study.families()
    return (
        {one.subject: labels[one.name] for one in people},
        {one.subject: families[one.name] for one in people},
        {one.subject: one.subset or "" for one in people},
    )


def _by_family(labels: Labels, families: Mapping[str, str]) -> list[list[str]]:
    members: dict[str, list[str]] = {}
    for person in sorted(labels):
        members.setdefault(families[person], []).append(person)
    return list(members.values())
