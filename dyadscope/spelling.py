"""Names that people type: when two are the same, and when they are too alike to be meant apart."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from dyadscope import limits
from dyadscope.errors import InputError

UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_INVISIBLE = re.compile("[\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")


def composed(text: str) -> str:
    """An accent is one character on Windows, and often two on a Mac."""
    return unicodedata.normalize("NFC", text)


@lru_cache(1 << 14)
def tidy(text: str) -> str:
    """With composed accents, and one plain space between words."""
    return " ".join(composed(text).split())


@lru_cache(1 << 14)
def likeness(name: str) -> str:
    """The same for `Look face` and `look_face.`, and for 007, 7 and 7.0, which spreadsheets confuse."""
    folded = _INVISIBLE.sub("", unicodedata.normalize("NFKC", name).casefold())
    words = " ".join(folded.replace("_", " ").split()).rstrip(".")
    number = re.fullmatch(r"(\d+)(?:[.,]0+)?", words)
    return (number[1].lstrip("0") or "0") if number else words or folded


def near_twins(names: Iterable[str]) -> list[list[str]]:
    """Each group of names that are alike and not the same."""
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[likeness(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]


def respelt(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """For each name that is not known, the known one that it is like."""
    alike = {likeness(name): name for name in known}
    return {name: alike[likeness(name)] for name in names if name not in known and likeness(name) in alike}


def require_writable(name: str, whose: str) -> None:
    """Not every format can hold these characters, and a terminal would obey some of them."""
    if len(name) > limits.NAME_CHARACTERS:
        raise InputError(
            f"the name of {whose}, {name[:40]!r}..., is over the limit of {limits.NAME_CHARACTERS:,} "
            "characters. Shorten it."
        )
    if UNWRITABLE.search(name):
        raise InputError(
            f"the name of {whose}, {name!r}, holds a control character or a stray byte. Rename it."
        )
