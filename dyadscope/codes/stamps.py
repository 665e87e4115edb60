"""The checksum that pre-codes carry, which shows whether a person has corrected them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, Self

from dyadscope.codes.observations import Code
from dyadscope.io.spelling import tidy

_DIGITS = 6  # for each kind of event
_STAMP = re.compile(rf"dyadscope_(d(?:[0-9a-f]{{{_DIGITS}}})*)(_in_training)?(?:_of_([0-9a-f]+))?")


class Stamp(NamedTuple):
    """The checksum of one recording's pre-codes. As text it is a valid name in every tool."""

    digest: str
    in_training: bool = False
    behaviours: str = ""  # the `names_digest` of those that the model codes; empty if unknown

    def __str__(self) -> str:
        behaviours = self.behaviours and f"_of_{self.behaviours}"
        return f"dyadscope_{self.digest}{'_in_training' * self.in_training}{behaviours}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match = _STAMP.fullmatch(text.strip())
        return cls(match[1], bool(match[2]), match[3] or "") if match else None

    def lacks(self, labels: Iterable[str]) -> bool:
        """Whether the model is known to code none of these."""
        return bool(self.behaviours) and _parts(names_digest(labels)).isdisjoint(_parts(self.behaviours))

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
    return _hashes(texts)


def names_digest(labels: Iterable[str]) -> str:
    return _hashes(map(tidy, labels))


def _hashes(texts: Iterable[str]) -> str:
    return "d" + "".join(sorted(hashlib.sha256(text.encode()).hexdigest()[:_DIGITS] for text in texts))


def _parts(text: str) -> set[str]:
    return {text[at : at + _DIGITS] for at in range(1, len(text), _DIGITS)}
