"""When two spellings name the same participant, group or region."""

import re
import unicodedata
from collections.abc import Mapping

from dyadscope.errors import InputError
from dyadscope.spelling import likeness

LONGEST = 200  # characters

_UNSEEN = re.compile("[\0-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_WORD_BREAK = re.compile(r"(?<=\D)[ -](?=\w)")


def key(name: str) -> str:
    """Without letter case, repeated spaces, unseen characters, or a file system's way with accents."""
    return " ".join(unicodedata.normalize("NFKC", _UNSEEN.sub("", name)).casefold().split())


def label_key(label: str) -> str:
    """As `key`, for a label that may be a number: pandas writes 1 as 1.0 where the column has a gap."""
    label = key(label)
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(label)) else label


def require_distinct(places: Mapping[str, str], kind: str) -> None:
    """Refuse labels such as `left eye` and `left_eye`. `places` says where each was seen."""
    seen: dict[str, str] = {}
    for label, place in places.items():
        if (other := seen.setdefault(_WORD_BREAK.sub("", likeness(label)), label)) != label:
            raise InputError(
                f"The {kind} {other!r} ({places[other]}) and {label!r} ({place}) are nearly alike. "
                "Spell them the same if they are one, or else rename one."
            )
