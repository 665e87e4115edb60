"""Names of recordings that look like several visits of one child."""

import re

from dyadscope.spelling import name_key

_GAP = "[ _.-]"
# p01_visit2, sub-01_ses-2, p01_t2, p01_6mo, p01_post
VISIT = re.compile(
    rf"(?<![a-z])(?:visit|session|sess?|wave|time{_GAP}?point|time|tp|follow{_GAP}?up){_GAP}?\d+"
    rf"|(?<=\d){_GAP}?[vt]\d{{1,2}}$"
    rf"|(?<={_GAP})\d+{_GAP}?(?:mo|mos|months?|wks?|weeks?|yrs?|years?)$"
    rf"|(?<![a-z])(?:pre|post|baseline|follow{_GAP}?up|retest)$"
)
# p01_2, p01b and p01_s2, which may as well be a site's or a family's children
SUFFIX = re.compile(rf"(?<=\d)(?:{_GAP}[a-z]?\d|{_GAP}?[a-d]|{_GAP}\d+m)$")


def child_in(name: str, marker: re.Pattern[str] = VISIT) -> str:
    """The name without the part that numbers a visit: `p01` for `P01_visit2`."""
    return marker.sub("", name_key(name)).strip(" _.-") or name_key(name)
