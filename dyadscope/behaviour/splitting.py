"""Which people of a behaviour study train, validate and test."""

from collections.abc import Collection, Sequence

import numpy as np

from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import require
from dyadscope.splits import ROLES, Split, hold_out

VAL_SHARE, TEST_SHARE = 0.2, 0.25
_ALL_SEEN = (
    "the run to start from was trained on everyone who could be tested. Add other people to the study."
)


def split_people(
    study: BehaviourStudy, val_share: float, test_share: float, seed: int, seen: Collection[str] = ()
) -> Split:
    """Split a study's people into training, validation and test sets.

    The study's own subsets, with whatever they leave open drawn from the training people.
    `seen` are people whom the model was trained on before. They are never tested.
    """
    stated = {item.person: item.subset for item in study.recordings if item.subset}
    people = sorted({item.person for item in study.recordings if item.is_coded})
    train, val, test = (tuple(name for name in people if stated.get(name, "train") == role) for role in ROLES)
    if not train:  # THUMOS trains on its `validation`
        train, val = val, ()
    if not test:  # ActivityNet reports on its `validation`
        test, val = val, ()
    require(train, f"{study.root}: no coded recording is in the `train` subset. Put some there.")
    train += tuple(name for name in test if name in seen)
    test = tuple(name for name in test if name not in seen)
    rng = np.random.default_rng(seed)
    if not test:
        testable = (_testable(study) & set(train) or set(train)) - set(seen)
        require(testable, f"{study.root}: {_ALL_SEEN}")
        train, test = hold_out(train, test_share, rng, testable - stated.keys() or testable)
    if not val:
        train, val = hold_out(train, val_share, rng)
    return Split(train, val, test)


def cross_validation(
    study: BehaviourStudy, folds: int, val_share: float, seed: int, seen: Collection[str] = ()
) -> list[Split]:
    """Splits in which every person who can be is tested once, whatever the study's own subsets."""
    people = {item.person for item in study.recordings if item.is_coded}
    tested = sorted(_testable(study) - set(seen))
    require(tested or not seen, f"{study.root}: {_ALL_SEEN}")
    require(
        2 <= folds <= len(tested),
        f"--protocol.folds must lie between 2 and the {len(tested)} people who can be tested.",
    )
    rng = np.random.default_rng(seed)
    order = [tested[index] for index in rng.permutation(len(tested))]
    tests = [tuple(sorted(order[fold::folds])) for fold in range(folds)]
    return [Split(*hold_out(people - set(test), val_share, rng), test) for test in tests]


def recordings_of(study: BehaviourStudy, people: Sequence[str], role: str) -> list[Recording]:
    chosen = set(people)
    own = sorted((r for r in study.recordings if r.person in chosen and r.is_coded), key=lambda r: r.name)
    return independently_coded(own) if role == "test" else own


def _testable(study: BehaviourStudy) -> set[str]:
    return {item.person for item in independently_coded([item for item in study.recordings if item.is_coded])}


def independently_coded(recordings: list[Recording]) -> list[Recording]:
    """Select the recordings that were coded without seeing pre-codes.

    Corrected pre-codes favour a model, so they test it only by request, or for want of anything else.
    """
    return [item for item in recordings if not item.precoded or item.subset == "test"] or recordings
