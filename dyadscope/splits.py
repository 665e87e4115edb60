"""Splits by person. Each follows from the names and a seed alone, so every process draws the same one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from dyadscope.errors import InputError, require, suggest

ROLES = ("train", "val", "test")
_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


def parse_role(text: str | None) -> str | None:
    """The subset that a study names, or None where it names none."""
    if not text:
        return None
    role = _SPELLINGS.get(text.lower(), text.lower())
    require(role in ROLES, f"unknown split {text!r}. {suggest(text, ROLES)}")
    return role


@dataclass(frozen=True)
class Split:
    train: tuple[str, ...]
    val: tuple[str, ...]
    test: tuple[str, ...]

    def __post_init__(self) -> None:
        people = self.train + self.val + self.test
        if len(set(people)) < len(people):
            raise ValueError("A person is on two sides of a split.")

    def roles(self) -> dict[str, str]:
        return {person: role for role in ROLES for person in getattr(self, role)}


def hold_out(
    people: Iterable[str], share: float, rng: np.random.Generator, among: Collection[str] = ()
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """(kept, held): about `share` of the people are held, with at least one on each side.

    They are drawn from `among`, if it has any of them.
    """
    names = sorted(set(people))
    if not 0 < share < 1:
        raise InputError(f"The share of people to hold out is {share}. Give a value between 0 and 1.")
    if len(names) < 2:
        raise InputError("Too few people to keep training, validation and test apart. Add more people.")
    count = min(max(round(share * len(names)), 1), len(names) - 1)
    pool = [name for name in names if name in among] or names
    held = {pool[index] for index in rng.permutation(len(pool))[:count]}
    return tuple(name for name in names if name not in held), tuple(sorted(held))
