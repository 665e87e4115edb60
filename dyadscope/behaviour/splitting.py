"""Which people of a behaviour study train, validate and test."""

from collections.abc import Sequence

import numpy as np

from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import require
from dyadscope.splits import ROLES, Split, hold_out


def split_people(study: BehaviourStudy, val_share: float, test_share: float, seed: int) -> Split:
    """The study's own subsets, with whatever they leave open drawn from the training side."""
    stated = {item.person: item.subset for item in study.recordings if item.subset}
    people = sorted({item.person for item in study.recordings if item.is_coded})
    train, val, test = (tuple(name for name in people if stated.get(name, "train") == role) for role in ROLES)
    if not train:  # THUMOS trains on its `validation`
        train, val = val, ()
    if not test:  # ActivityNet reports on its `validation`
        test, val = val, ()
    require(train, f"{study.root}: no coded recording is in the `train` subset. Put some there.")
    rng = np.random.default_rng(seed)
    if not test:
        train, test = hold_out(train, test_share, rng)
    if not val:
        train, val = hold_out(train, val_share, rng)
    return Split(train, val, test)


def cross_validation(study: BehaviourStudy, folds: int, val_share: float, seed: int) -> list[Split]:
    """Splits in which every person is tested once, whatever the study's own subsets."""
    people = sorted({item.person for item in study.recordings if item.is_coded})
    require(
        2 <= folds <= len(people),
        f"--protocol.folds must lie between 2 and the study's {len(people)} people.",
    )
    rng = np.random.default_rng(seed)
    order = [people[index] for index in rng.permutation(len(people))]
    tests = [tuple(sorted(order[fold::folds])) for fold in range(folds)]
    return [Split(*hold_out(set(people) - set(test), val_share, rng), test) for test in tests]


def recordings_of(study: BehaviourStudy, people: Sequence[str]) -> list[Recording]:
    chosen = set(people)
    return sorted((r for r in study.recordings if r.person in chosen and r.is_coded), key=lambda r: r.name)
