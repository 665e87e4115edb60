"""Proposing a code map from the codes themselves, for a new study or for files that have none."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any

from dyadscope.behaviour.layouts.lab.actors import are_one_person
from dyadscope.behaviour.layouts.lab.codemap import Behaviour, CodeMap
from dyadscope.behaviour.layouts.lab.rules import literal
from dyadscope.codes.observations import Observation
from dyadscope.errors import Problems
from dyadscope.events import hidden_by
from dyadscope.io.spelling import UNWRITABLE, tidy
from dyadscope.io.study_settings import Settings
from dyadscope.io.tables import column_key

_CANT_TELL = re.compile(
    "can(no)?t(tell|see|code)|uncode?able|notcode?able|notvisible|offcamera|outof(view|sight|frame)"
)
_NAME_CHARACTERS = 100
_WINDOW = re.compile("coded(segment|block|window|period|region)s?")


def stated_or_proposed(
    settings: Settings, observations: Iterable[Observation], problems: Problems
) -> CodeMap:
    """The study's code map. If it lists no `behaviours`, each code that it does not name becomes one."""
    stated = CodeMap.parse(settings)
    if stated.behaviours:
        return stated
    # With a dummy behaviour, the map can say which codes it already uses.
    probe = replace(stated, behaviours={"": Behaviour(())})
    proposal = propose_map(
        replace(one, codes=[code for code in one.codes if probe.meaning(code.kind) is None])
        for one in observations
    )
    proposed = CodeMap.parse(Settings(settings.place, proposal))
    own = (rule for one in proposed.behaviours.values() for rule in one.cant_tell)
    unclear = tuple(dict.fromkeys([*proposed.cant_tell, *own]))
    for rules, meaning in ((unclear, "can't tell"), (proposed.window, "the coded window")):
        if rules:
            names = ", ".join(rule.codes[0] or rule.actors[0] for rule in rules)
            problems.notices.append(
                f"No behaviours are mapped, so these codes are taken to mean {meaning}: {names}."
            )
    return replace(
        stated,
        behaviours=proposed.behaviours,
        cant_tell=stated.cant_tell + proposed.cant_tell,
        window=stated.window + proposed.window,
    )


def propose_map(observations: Iterable[Observation], max_labels: int | None = None) -> dict[str, Any]:
    """The map as study.yaml would hold it, with a behaviour for each actor's code.

    A track with over `max_labels` labels is taken as free text, and is one behaviour.
    """
    # For each (track, label): how many more points than states it has.
    points: dict[tuple[str, str], int] = defaultdict(int)
    precoded: dict[str, int] = defaultdict(int)
    exclusions: set[frozenset[str]] = set()
    for observation in observations:
        exclusions |= observation.exclusions
        kinds = Counter((code.track, code.label, code.start == code.end) for code in observation.codes)
        for (track, label, is_point), count in kinds.items():
            if not observation.by_model:
                points[tidy(track), tidy(label)] += count if is_point else -count
            elif tidy(label):
                precoded[tidy(label)] += count if is_point else -count
    points.pop(("", ""), None)
    sizes = Counter(track for track, _ in points)
    free = {track for track, size in sizes.items() if track and max_labels and size > max_labels}
    actors = Counter(label for track, label in points if track not in free)

    proposal: dict[str, Any] = {"behaviours": {}, "exclusive": [], "cant_tell": [], "window": []}
    behaviours = proposal["behaviours"]
    names: dict[str, dict[str, str]] = defaultdict(dict)
    for track in sorted(free):
        is_point = sum(count for (its, _), count in points.items() if its == track) > 0
        behaviours[_name(track)] = {"actor": literal(track), "codes": ["*"]} | _point(is_point)
    for (track, label), count in sorted(points.items()):
        rule: dict[str, Any] = {"actor": literal(track) or [""]} if len(sizes) > 1 or not label else {}
        rule["codes"] = [literal(label)]
        if _is_cant_tell(track, label):
            proposal["cant_tell"].append(rule)
        elif _is_window(track, label):
            proposal["window"].append(rule)
        elif track not in free:
            is_descriptive = actors[label] == 1 and sum(map(str.isalpha, label)) > 1
            name = _name(label if is_descriptive else f"{track} {label}")
            while name in behaviours:
                name += "'"
            behaviours[name] = rule | _point(count > 0)
            if count <= 0:
                names[track][label] = name
    _narrow_cant_tell(proposal, points)
    for name, count in precoded.items():
        if not _CANT_TELL.search(column_key(name)):
            behaviours.setdefault(name, {"codes": [literal(name)]} | _point(count > 0))
    proposal["exclusive"] = [group for labels in names.values() for group in _groups(labels, exclusions)]
    return {key: value for key, value in proposal.items() if value}


def is_about_coding(track: str, label: str) -> bool:
    """Whether a code seems to mean "can't tell" or the coded window, and so is no behaviour."""
    return _is_cant_tell(track, label) or _is_window(track, label)


def _is_cant_tell(track: str, label: str) -> bool:
    return bool(_CANT_TELL.search(column_key(label) or column_key(track)))


def _is_window(track: str, label: str) -> bool:
    return bool(_WINDOW.fullmatch(column_key(track)) or _WINDOW.fullmatch(column_key(label)))


def _narrow_cant_tell(proposal: dict[str, Any], codes: Iterable[tuple[str, str]]) -> None:
    """Limit each "can't tell" code to the behaviour that it names, or to its actor's own behaviours."""
    for rule in list(proposal["cant_tell"]):
        hidden = hidden_by(rule["codes"][0])
        if own := [one for one in proposal["behaviours"].values() if hidden and one["codes"] == [hidden]]:
            proposal["cant_tell"].remove(rule)
            for behaviour in own:
                behaviour.setdefault("cant_tell", []).append(rule)
    vocabulary: dict[str, set[str]] = defaultdict(set)
    for track, label in codes:
        vocabulary[literal(track)].add(label)
    behaviours = list(proposal["behaviours"].values())
    actors = [one["actor"] if isinstance(one.get("actor"), str) else "" for one in behaviours]
    for rule in [rule for rule in proposal["cant_tell"] if isinstance(rule.get("actor"), str)]:
        same = {
            one
            for one in set(actors)
            if one == rule["actor"] or are_one_person([one, rule["actor"]], vocabulary)
        }
        if same and same != set(actors):
            proposal["cant_tell"].remove(rule)
            for behaviour in (one for one, actor in zip(behaviours, actors, strict=True) if actor in same):
                behaviour.setdefault("cant_tell", []).append(rule)


def _name(text: str) -> str:
    return tidy(UNWRITABLE.sub("", text)[:_NAME_CHARACTERS]) or "unnamed"


def _point(is_point: bool) -> dict[str, str]:
    return {"point": "true"} if is_point else {}


def _groups(names: dict[str, str], exclusions: set[frozenset[str]]) -> list[list[str]]:
    """Groups of one actor's behaviours in which each excludes all the others, covering every such pair."""
    groups: list[list[str]] = []
    for first, second in combinations(names if exclusions else (), 2):
        if {first, second} in exclusions and not any(first in one and second in one for one in groups):
            groups.append(group := [first, second])
            group += (
                label
                for label in names
                if label not in group and all({label, its} in exclusions for its in group)
            )
    return [[names[label] for label in group] for group in groups]
