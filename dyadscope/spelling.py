"""Names that people type: when two are the same, and when they are too alike to be meant apart."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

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
