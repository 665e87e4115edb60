"""The checksum that pre-codes carry, which shows whether a person has corrected them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

from dyadscope.codes.observations import Code
from dyadscope.spelling import tidy

_DIGITS = 6  # for each kind of event
_STAMP = re.compile(rf"dyadscope_(d(?:[0-9a-f]{{{_DIGITS}}})*)(_in_training)?")


class Stamp(NamedTuple):
    """The checksum of one recording's pre-codes. As text it is a valid name in every tool."""

    digest: str
    in_training: bool = False

    def __str__(self) -> str:
        return f"dyadscope_{self.digest}{'_in_training' * self.in_training}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match = _STAMP.fullmatch(text.strip())
        return cls(match[1], bool(match[2])) if match else None

    def matches(self, codes: Iterable[Code], exported: bool = False) -> bool:
        """Whether these are the events that were written. An export may leave whole behaviours out."""
        found, written = _parts(digest(codes)), _parts(self.digest)
        return found <= written if exported else found == written


def digest(codes: Iterable[Code]) -> str:
    """Hash the events of each kind, to the millisecond. The leading d keeps it text in a spreadsheet."""
    spans = defaultdict(list)
    for code in codes:
        kind = tidy(code.track), tidy(code.label), *code.modifiers
        spans[kind].append(f"{1000 * code.start:z.0f}-{1000 * code.end:z.0f}")
    texts = ("\n".join([*kind, *sorted(times)]) for kind, times in spans.items())
    return "d" + "".join(sorted(hashlib.sha256(text.encode()).hexdigest()[:_DIGITS] for text in texts))


def _parts(text: str) -> set[str]:
    return {text[at : at + _DIGITS] for at in range(1, len(text), _DIGITS)}
