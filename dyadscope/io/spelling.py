"""Names that people type: when two are the same, and when they are too alike to be meant apart."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from dyadscope import limits
from dyadscope.errors import InputError

UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_INVISIBLE = re.compile("[\0-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_JOINERS = re.compile("[\u200c\u200d]")  # invisible too, but part of the spelling in some scripts
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_WORD_BREAK = re.compile(r"(?<=\D)[ -](?=\w)")


def composed(text: str) -> str:
    """An accent is one character on Windows, and often two on a Mac."""
    return unicodedata.normalize("NFC", text)


@lru_cache(1 << 14)
def tidy(text: str) -> str:
    """With composed accents, and one plain space between words."""
    return " ".join(composed(text).split())


def name_key(name: str) -> str:
    """Without letter case, repeated spaces, invisible characters, or a file system's way with accents."""
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", name)).casefold().split())


def label_key(label: str) -> str:
    """As `name_key`, for a label that may be a number: pandas writes 1 as 1.0 where the column has a gap."""
    label = name_key(label)
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(label)) else label


@lru_cache(1 << 14)
def likeness(name: str) -> str:
    """The same for `Look face` and `look_face.`, and for 007, 7 and 7.0, which spreadsheets confuse."""
    words = label_key(name_key(_JOINERS.sub("", name)).replace("_", " ").rstrip(" ."))
    return (words.lstrip("0") or "0") if words.isdecimal() else words or name_key(name)


def near_twins(names: Iterable[str]) -> list[list[str]]:
    """Each group of names that are alike, or differ only in how words are joined, and are not the same."""
    groups = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[_WORD_BREAK.sub("", likeness(name))].append(name)
    return [group for group in groups.values() if len(group) > 1]


def require_distinct(places: Mapping[str, str], kind: str) -> None:
    """Refuse labels such as `left eye` and `left_eye`. `places` says where each was seen."""
    if twins := near_twins(places):
        first, second, *_ = twins[0]
        raise InputError(
            f"The {kind} {first!r} ({places[first]}) and {second!r} ({places[second]}) are nearly alike. "
            "Spell them the same if they are one, or else rename one."
        )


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
