"""Mistakes that the user can fix."""

import difflib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field


class InputError(Exception):
    """A mistake in the user's files or settings. Its message names the file, the place and the remedy."""


@dataclass
class Problems:
    """Collects all that is wrong with a study, to report at once. Errors stop a run; notices do not."""

    errors: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @contextmanager
    def collect(self, place: str = "") -> Iterator[None]:
        """Record an InputError raised in the block, and carry on after the block."""
        try:
            yield
        except InputError as error:
            self.errors.append(f"{place}: {error}" if place else str(error))

    def raise_errors(self) -> None:
        if len(self.errors) == 1:
            raise InputError(self.errors[0])
        if self.errors:
            raise InputError("\n  ".join([f"{len(self.errors)} problems:", *self.errors]))


def log_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        logging.getLogger("dyadscope").warning(f"notice: {notice}")


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that gives the nearest spelling among `choices`, or else lists them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    listed = sorted(by_folded.values())
    return f"Choose from: {', '.join(listed[:40])}{', ...' if listed[40:] else '.'}" if listed else ""


def listed(names: Sequence[str], most: int = 10) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
