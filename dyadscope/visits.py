"""Recognising the part of a recording's name that says which visit it is."""

import re

from dyadscope.spelling import name_key

_NUMBERED = "visit|session|sess?|wave|timepoint|time|tp"
_AGE_UNIT = "mos?|months?|wks?|weeks?|yrs?|years?"
_PHASE = "pre|post|baseline"
_GAP = "[ _.-]"

# Sure signs, on which a study is refused: p01_visit2, sub-01_ses-2, p01_t2, p01_6mo, p01_post.
# Runs store digests of names without this part, so a change could let a run be scored on its own children.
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


def child_in(name: str, marker: re.Pattern[str] = VISIT) -> str:
    """The name without the part that numbers a visit: `p01` for `P01_visit2`."""
    return marker.sub("", name_key(name)).strip(" _.-") or name_key(name)
