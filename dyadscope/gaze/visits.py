"""Participant names that look like several visits of one child."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from dyadscope.errors import Problems
from dyadscope.gaze.names import key
from dyadscope.people import Member, split_unit

_GAP = "[ _.-]"
# p01_visit2, sub-01_ses-2, p01_t2, p01_6mo, p01_post
_VISIT = re.compile(
    rf"(?<![a-z])(?:visit|session|sess?|wave|time{_GAP}?point|time|tp|follow{_GAP}?up){_GAP}?\d+"
    rf"|(?<=\d){_GAP}?[vt]\d{{1,2}}$"
    rf"|(?<={_GAP})\d+{_GAP}?(?:mo|mos|months?|wks?|weeks?|yrs?|years?)$"
    rf"|(?<![a-z])(?:pre|post|baseline|follow{_GAP}?up|retest)$"
)
# p01_2, p01b and p01_s2, which may as well be a site's or a family's children
_SUFFIX = re.compile(rf"(?<=\d)(?:{_GAP}[a-z]?\d|{_GAP}?[a-d]|{_GAP}\d+m)$")


def child_in(name: str, marker: re.Pattern[str] = _VISIT) -> str:
    """The name without the part that numbers a visit: `p01` for `P01_visit2`."""
    return marker.sub("", key(name)).strip(" _.-") or key(name)


def check_visits(source: object, members: Sequence[Member], problems: Problems) -> None:
    """For a table with no subject column: refuse names that plainly are visits, and tell of doubtful ones."""
    remedy = "Add a `subject` column that names each row's child, even if all are different children."
    plain = _alike(members, _VISIT)
    if apart := [visits for visits in plain if len(set(map(split_unit, visits))) > 1]:
        problems.errors.append(
            f"{source}: {_names(apart[0])} look like visits of one child, who would be both trained on and "
            f"tested. {remedy}"
        )
    elif doubtful := plain or _alike(members, _SUFFIX):
        problems.notices.append(
            f"{_names(doubtful[0])} count as different children. If they are visits of one, add a `subject` "
            f"column to {source}."
        )


def _alike(members: Iterable[Member], marker: re.Pattern[str]) -> list[list[Member]]:
    by_child = defaultdict(list)
    for member in members:
        by_child[child_in(member.name, marker)].append(member)
    return [visits for visits in by_child.values() if len(visits) > 1]


def _names(visits: Sequence[Member]) -> str:
    return " and ".join(visit.name for visit in visits[:2])
