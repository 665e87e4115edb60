"""Guessing each recording's child from its path, where the names leave no doubt."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from dyadscope.visits import VISITS_IN_PATH

_START, _GAP = r"(?<![^\W\d_])", "[-_ ]?"
_DATE = re.compile(r"(?<!\d)(?:(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d|\d\d[-.]\d\d[-.](?:19|20)\d\d)(?!\d)")
_PART = re.compile(
    rf"{_START}(?:(?:cam(?:era)?|part|take|trial|block){_GAP}\d+|free{_GAP}play|still{_GAP}face|videos?)(?![^\W_])",
    re.IGNORECASE,
)
_CHILD = re.compile(
    rf"{_START}(p|pp|s|sub|subj|subject|participant|child|kid|infant|baby|toddler|dyad|id){_GAP}(\d{{1,5}})(?!\d)",
    re.IGNORECASE,
)
_CLIP_NUMBER = re.compile(r"\d\d[\W_]*$")
_CODE = re.compile(r"[A-Z]{2,4}|[^\W\d_]{0,6}\d{1,6}")
NOT_A_CHILD = re.compile(
    r"(?:gopr|g[phx]\d|img|dsc[fn]?|mvi|mah|mov|vid|dji|pxl|zoom|cam|clip|rec|tape|file|take)\d*|c?0\d{3,}",
    re.IGNORECASE,
)


def guess_subjects(paths: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Guess each recording's child from its folders and its name. Doubtful ones are left out."""
    if len(paths) == 1:
        ((name, parts),) = paths.items()
        return _numbered({name: parts[-1]}) or {name: name}
    folders = [set(parts[:-1]) for parts in paths.values()]
    shared = set.intersection(*folders) if folders else set()
    texts = {
        name: "/".join(part for part in parts if part not in shared or _CHILD.search(part))
        for name, parts in paths.items()
    }
    return _numbered(texts) if any(map(_CHILD.search, map(_plain, texts.values()))) else _by_visits(texts)


def _plain(text: str) -> str:
    """Remove dates, visits and parts, which differ between one child's recordings."""
    for pattern in (_DATE, *VISITS_IN_PATH, _PART):
        text = pattern.sub("/", text)
    return text


def _words(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.findall(r"[^\W_]+", text)))


def _numbered(texts: Mapping[str, str]) -> dict[str, str]:
    """Find children in names such as p07."""
    found: dict[str, re.Match[str]] = {}
    for name, text in texts.items():
        matches = list(_CHILD.finditer(_plain(text)))
        matches = [one for one in matches if one[1].lower() != "s"] or matches  # s2 may be a session
        if len({(one[1].lower(), one[2]) for one in matches}) == 1:
            found[name] = matches[0]

    spellings, owners = defaultdict(set), defaultdict(set)
    before, after = defaultdict(set), defaultdict(set)
    for match in found.values():
        spellings[int(match[2])].add((match[1].lower(), match[2]))
        before[int(match[2])].add(_words(match.string[: match.start()].casefold()))
        ending = match.string[match.end() :].casefold()
        owners[_words(ending)].add(int(match[2]))
        # Other words may name a site, a group or a twin, except in numbered clips such as p01_bath_03.
        after[int(match[2])].add(() if _CLIP_NUMBER.search(ending) else _words(ending))
    if any(len(prefixes) > 1 for prefixes in before.values()):
        return {}  # two sites may each have a p01, or the child may be the prefix
    for match in found.values():
        is_short = len(match[1]) == len(match[2]) == 1
        if is_short and _words(match.string[: match.start()]):
            return {}  # AB_p1 may be a part
    if any(match[1].lower() == "s" for match in found.values()):
        rests = [_words(match.string[match.end() :].casefold()) for match in found.values()]
        recurring = [rest for rest in rests if rest and len(owners[rest]) > 1]
        if any(len(rest) == 1 for rest in recurring) or len(recurring) > len(rests) / 2:
            return {}  # S1_AB and S2_AB may be two sessions of one child
    first: dict[int, str] = {}
    return {
        name: first.setdefault(int(match[2]), match[0])
        for name, match in found.items()
        if len(spellings[int(match[2])]) == len(after[int(match[2])]) == 1
    }


def _by_visits(texts: Mapping[str, str]) -> dict[str, str]:
    """Find children in names such as AB_6mo, provided that the codes come back at other visits."""
    codes, visits = {}, defaultdict(set)
    for name, text in texts.items():
        words = _words(_plain(text))
        visit = tuple(found.casefold() for pattern in VISITS_IN_PATH for found in pattern.findall(text))
        if len(words) != 1 or not visit or not _CODE.fullmatch(words[0]) or NOT_A_CHILD.fullmatch(words[0]):
            return {}
        codes[name] = words[0]
        visits[words[0]].add(visit)
    returning = sum(len(own) > 1 for own in visits.values())
    alike = {re.sub(r"(?<!\d)0+", "", code.casefold()) for code in visits}
    return codes if returning >= len(visits) / 2 and len(alike) == len(visits) else {}
