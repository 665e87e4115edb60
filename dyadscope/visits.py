"""Recognising the part of a recording's name that says which visit it is."""

import re
from collections import Counter
from collections.abc import Iterable

from dyadscope.io.spelling import name_key

_NUMBERED = "visit|session|sess?|wave|timepoint|time|tp"
_AGE_UNIT = "mos?|months?|wks?|weeks?|yrs?|years?"
_PHASE = "pre|post|baseline"
_GAP = "[ _.-]"

# Sure signs, on which a study is refused: p01_visit2, sub-01_ses-2, p01_t2, p01_6mo, p01_post.
VISIT = re.compile(
    rf"(?<![a-z])(?:{_NUMBERED}|time{_GAP}point|follow{_GAP}?up){_GAP}?\d+"
    rf"|(?<=\d){_GAP}?[vt]\d{{1,2}}$"
    rf"|(?<={_GAP})\d+{_GAP}?(?:{_AGE_UNIT})$"
    rf"|(?<![a-z])(?:{_PHASE}|follow{_GAP}?up|retest)$"
)
# Likely signs anywhere in a path, for a draft that the user checks: also T1_p01, week3/p01 and AB_6m.
VISITS_IN_PATH = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![^\W\d_])(?:{_NUMBERED}|t|v|w|month|week|day|year|age)[-_ ]?\d{{1,2}}(?!\d)",
        rf"(?<![^\W_])\d{{1,2}}(?:[mwy]|[-_ ]?(?:{_AGE_UNIT}|mths?))(?![^\W_])",
        rf"(?<![^\W\d_])(?:{_PHASE}|follow[-_ ]?up)(?![^\W_])",
    )
)
# p01_2, p01b and p01_s2, which may as well be a site's or a family's children
SUFFIX = re.compile(rf"(?<=\d)(?:{_GAP}[a-z]?\d|{_GAP}?[a-d]|{_GAP}\d+m)$")
_DATE = re.compile(
    r"(?<!\d)(?:20\d\d([_.-]?)(?:0\d|1[0-2])\1[0-3]\d|[0-3]?\d([_.-])[0-3]?\d\2(?:20)?\d\d)(?!\d)"
)
_WORD = re.compile(r"[^\W_]+")
_NUMBERED_WORD = re.compile(r"(?:\b[^\W\d]+ (?=\d))?\b\w*\d\w*")


def child_in(name: str, marker: re.Pattern[str] = VISIT) -> str:
    """The name without the part that numbers a visit: `p01` for `P01_visit2`."""
    return marker.sub("", name_key(name)).strip(" _.-") or name_key(name)


def words_in(name: str) -> list[str]:
    """The name's words, without dates and likely visits: `p01` and `toys` for `T2_p01_toys_2024-01-11`."""
    name = child_in(name)
    for marker in (_DATE, *VISITS_IN_PATH):
        name = marker.sub(" ", name)
    return _WORD.findall(name)


def ids_in(name: str) -> list[str]:
    """The words with a number that is no visit's. A bare number keeps the word before it, as in `asd 01`."""
    return _NUMBERED_WORD.findall(" ".join(words_in(name)))


def repeat_in_small_groups(values: Iterable[str]) -> bool:
    """Whether values recur as people's names do, and not as a covariate's few levels do."""
    sizes = Counter(filter(None, values))
    return 1 < max(sizes.values(), default=0) < len(sizes)
