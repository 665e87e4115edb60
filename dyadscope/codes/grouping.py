"""Assigning each row of a table to a recording, child, actor and coder."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from dyadscope.codes.stamps import Stamp
from dyadscope.errors import InputError
from dyadscope.io.sheets import ID, SUBJECT
from dyadscope.io.spelling import likeness
from dyadscope.io.tables import Table, column_key

log = logging.getLogger("dyadscope")

CODER = re.compile(
    f"(?:coder|rater|annotator|observer|scorer|transcriber|judge)(?:{ID}|initials)?|(?:coded|rated|annotated)by"
)
# Each tuple has its best heading first.
_RECORDINGS = tuple(
    re.compile(f"{word}(?:id|name)?") for word in ("observation", "recording", "video", "session", "file")
)
_OCCASIONS = re.compile(
    f"(?:observation|obs|recording|video|session|file|visit|wave|timepoint|clip|(?:video|media|audio)file)"
    f"(?:{ID}|path|date)?"
)
_TIERS = (re.compile(f"(?:track|tier){ID}?"),)
_ACTORS = tuple(
    re.compile(f"(?:{words})(?:{ID}|type|role|label)?")
    for words in ("actor", "who|role|(?:participant|person|subject)(?:role|type)", "speaker|talker|agent")
)
# Under a heading such as `subject` or `participant`, these show that it names actors and not children.
_CHILD = re.compile("child|infant|baby|toddler|chi")
_ROLES = re.compile(
    f"{_CHILD.pattern}|adult|parent|caregiver|mother|father|mom|mum|dad|sibling|peer|partner|"
    "experimenter|examiner|teacher|mot|fat|sib|inv|[fm]a1|nofocalsubject"
)
MODIFIER = re.compile(r"modifiers?\d*")
# These describe an event, and do not say whose it is.
_DETAILS = re.compile(
    r"(?:start|onset|begin|end|stop|offset|duration|comment).*|notes?|remarks?|score|confidence|probability"
)
_ROW_NUMBER = re.compile(r"(?![cps]\d)([a-z]?)(0|[1-9]\d*)")  # ELAN's are a1, a2; p1 is a child
_MANY_ROWS = 10

_Cells = Sequence[str]


@dataclass(frozen=True)
class Groups:
    """Each row's observation name, track, child and coder. A text is empty where the table has none."""

    names: _Cells
    tracks: _Cells
    subjects: _Cells
    coders: _Cells


def group_rows(
    table: Table,
    given: Mapping[str, str],
    labels: _Cells,
    starts: Sequence[float],
    ends: Sequence[float],
    is_mapped: bool = False,
) -> Groups:
    """Group the rows by the column `given` for each role, and by any other that distinguishes them."""
    free = [name for name in table.columns if name not in map(table.find, given.values())]
    blank = [""] * len(table)

    def found(*patterns: re.Pattern[str]) -> dict[str, _Cells]:
        names = (name for pattern in patterns for name in free if pattern.fullmatch(column_key(name)))
        return {name: cells for name in names if any(cells := _texts(table, name))}

    def stated(role: str) -> list[_Cells]:
        return [table.texts(given[role])] if role in given else []

    people = found(SUBJECT)
    actors = [*found(*_ACTORS).values()]
    tiers = [*stated("track"), *found(*_TIERS).values()]
    for name in list(people):
        if _names_actors(name, people[name], alone=not (actors or tiers)):
            actors.append(people.pop(name))
    tracks = _tracks(_distinguishing(actors), _distinguishing(tiers), is_given="track" in given) or blank
    coders = (
        _joined(_distinguishing([*map(_spelt_alike, [*stated("coder"), *found(CODER).values()])])) or blank
    )

    own = stated("observation") or [*found(*_RECORDINGS).values()][:1]
    occasions = [*own, *(() if "observation" in given else found(*_RECORDINGS, _OCCASIONS).values())]
    for name in [name for name in people if column_key(name) == "id"]:
        others = [*stated("subject"), *(cells for other, cells in people.items() if other != name)]
        keys = list(zip(coders, tracks, *occasions, *others, strict=True))
        if _is_unique(people[name], keys) and (
            others or (_are_row_numbers(people[name], starts) and not _overlaps([keys, labels], starts, ends))
        ):
            del people[name]
            if not others:
                log.warning(
                    "%s: the column %r is taken to number the rows. If it names children, call it `child`.",
                    table.source,
                    name,
                )
    children = _distinguishing([*stated("subject"), *people.values()])

    needed = _distinguishing([*occasions, *children])
    if len(needed) > 1 and len({*needed[0]} - {""}) == 1:
        del needed[0]
    if len(needed) == 1 and len({*needed[0]} - {""}) < 2:  # one recording, which the file's name may identify
        needed = own if "observation" in given or not is_mapped else []
    needed.sort(key=lambda cells: not any(cells is child for child in children))
    names = _joined(needed) or blank
    kinds = [names, tracks, labels, *found(MODIFIER).values()]
    coders = _with_blanks_filled(coders, kinds, starts, ends)
    unused = [
        name for name in free if not any(one.fullmatch(column_key(name)) for one in (_DETAILS, MODIFIER))
    ]
    _refuse_pooling(table, unused, [*kinds, coders], starts, ends)
    return Groups(names, tracks, children[0] if children else blank, coders)


def _refuse_pooling(
    table: Table, columns: list[str], kinds: list[_Cells], starts: Sequence[float], ends: Sequence[float]
) -> None:
    """Refuse a column, whatever its heading, that tells apart people whose rows would be pooled."""
    most = max(_MANY_ROWS, len(table) / 2)
    values = {name: table.categories(name)[0] for name in columns if 1 < table.count_distinct(name) <= most}
    few = [name for name in values if len(values[name]) > 1]
    pooled = _overlaps(kinds, starts, ends) if few else 0
    for name in sorted(few, key=lambda name: len(values[name])):
        words = [column_key(text) for text in values[name] if text]
        is_family = all(map(_ROLES.fullmatch, words)) and any(map(_CHILD.fullmatch, words))
        if pooled and _overlaps([*kinds, _texts(table, name)], starts, ends) < pooled:
            sign = "one code overlaps itself across them"
        elif is_family and _divides(table.texts(name), kinds):
            sign = "they share a code"
        else:
            continue
        listed = ", ".join(repr(text[:40]) for text in values[name][:5]) + ", ..." * (len(values[name]) > 5)
        raise InputError(
            f"{table.source}: the column {name!r} holds {listed}, and {sign}, so the rows may be of several "
            "people or recordings. Rename the column `actor`, `child`, `coder` or `recording`, or give it "
            "its role in the column map. If all rows are one person's, rename it `modifier`."
        )


def _spelt_alike(cells: _Cells) -> _Cells:
    """Give `AB` and `ab` the spelling that comes first."""
    first: dict[str, str] = {}
    return [first.setdefault(likeness(text), text) for text in cells]


def _with_blanks_filled(
    coders: _Cells, kinds: list[_Cells], starts: Sequence[float], ends: Sequence[float]
) -> _Cells:
    """Give blank rows to the only coder, who is on the first row, unless they code the same events again."""
    if len(set(coders)) != 2 or not coders[0] or all(coders):
        return coders
    ends = [max(end, start + 1) for start, end in zip(starts, ends, strict=True)]  # so that points overlap
    is_twice = _overlaps(kinds, starts, ends) > _overlaps([*kinds, coders], starts, ends)
    return coders if is_twice else [coders[0]] * len(coders)


def _texts(table: Table, name: str) -> _Cells:
    """A column's cells, without the stamp that ELAN's export of pre-codes has as its participant."""
    names, indices = table.categories(name)
    names = ["" if Stamp.parse(text) else text for text in names]
    return [names[index] for index in indices.tolist()]


def _names_actors(name: str, cells: _Cells, alone: bool) -> bool:
    """Whether a column of people names actors. `subject` does, unless numbered or another column does."""
    values = {column_key(text) for text in set(cells)} - {""}
    if any(map(_ROLES.fullmatch, values)):
        return True
    return column_key(name) == "subject" and alone and not all(re.search(r"\d", text) for text in values)


def _tracks(actors: list[_Cells], tiers: list[_Cells], is_given: bool) -> _Cells:
    """Each row's track: `actor/tier` if the table has both, unless the tier already names the actor."""
    if not actors or not tiers or (is_given and not any(_divides(cells, tiers) for cells in actors)):
        return _joined(tiers or actors, whole=False)
    pairs = zip(_joined(actors, whole=False), _joined(tiers, whole=False), strict=True)
    return [
        tier if not actor or actor in (tier, *re.split(r"[\W_]", tier)) else f"{actor}/{tier}".rstrip("/")
        for actor, tier in pairs
    ]


def _distinguishing(columns: Sequence[_Cells]) -> list[_Cells]:
    """The first column, and each later one that splits the rows further."""
    kept = list(columns[:1])
    for cells in columns[1:]:
        if _divides(cells, kept):
            kept.append(cells)
    return kept


def _divides(cells: _Cells, columns: Sequence[_Cells]) -> bool:
    groups = Counter(row[1:] for row in set(zip(cells, *columns, strict=True)) if row[0])
    return any(count > 1 for count in groups.values())


def _joined(columns: Sequence[_Cells], whole: bool = True) -> _Cells:
    """Join the columns row by row. With `whole`, a row that lacks a part is empty."""
    if len(columns) == 1:
        return columns[0]
    rows = zip(*columns, strict=True)
    return ["_".join(filter(None, row)) if all(row) or not whole else "" for row in rows]


def _is_unique(cells: _Cells, keys: Sequence[tuple[str, ...]]) -> bool:
    filled = [pair for pair in zip(cells, keys, strict=True) if pair[0]]
    return len(set(filled)) == len(filled)


def _are_row_numbers(cells: _Cells, starts: Sequence[float]) -> bool:
    """Whether these look like row numbers: from 0 or 1, too many to be children, or counting on in time."""
    matches = [match for text in cells if (match := _ROW_NUMBER.fullmatch(text))]
    if len(matches) < sum(map(bool, cells)) or len({match[1] for match in matches}) > 1:
        return False
    numbers = [int(match[2]) for match in matches]
    if not matches[0][1] and (min(numbers) < 2 or len(set(numbers)) >= _MANY_ROWS):
        return True
    counts_on = len(numbers) > 1 and all(after == before + 1 for before, after in pairwise(numbers))
    return counts_on and all(before < after for before, after in pairwise(starts))


def _overlaps(kinds: Sequence[Sequence[object]], starts: Sequence[float], ends: Sequence[float]) -> int:
    """Count the rows that start during another of their kind. No one is in the same state twice at once."""
    reached: dict[object, float] = defaultdict(lambda: float("-inf"))
    rows = zip(starts, ends, zip(*kinds, strict=True), strict=True)
    count = 0
    for start, end, kind in sorted(row for row in rows if row[0] <= row[1]):
        count += start < reached[kind]
        reached[kind] = max(reached[kind], end)
    return count
