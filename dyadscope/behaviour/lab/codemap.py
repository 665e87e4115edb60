"""The code map: which of a lab's codes make each behaviour, mean "can't tell", or mark the coded window."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

from dyadscope.codes.observations import Kind
from dyadscope.codes.precodes import CANT_TELL
from dyadscope.errors import InputError, require
from dyadscope.settings import Settings
from dyadscope.spelling import require_writable, respelt, tidy
from dyadscope.tables import column_key

KEYS = ("behaviours", "cant_tell", "window", "unused", "coders")
_RULE_KEYS = ("codes", "actor", "modifier")


class Meaning(NamedTuple):
    behaviours: tuple[str, ...] = ()
    hides: tuple[str, ...] = ()  # the behaviours that cannot be told while it lasts
    is_window: bool = False


@dataclass(frozen=True)
class Rule:
    """Some codes, of some actors, with some modifiers. A `*` stands for any text, and `\\*` for a star."""

    codes: tuple[str, ...]
    actors: tuple[str, ...] = ()  # subjects, tiers, columns or BORIS categories; none stands for any
    modifiers: tuple[str, ...] = ()

    @classmethod
    def parse(cls, settings: Settings, default: str | None = None) -> Self:
        codes = settings.texts("codes") or ([default] if default else [])
        require(codes, f"{settings.place}: give `codes`. For all of an actor's codes, write codes: '*'.")
        return cls(tuple(codes), tuple(settings.texts("actor")), tuple(settings.texts("modifier")))

    def matches(self, kind: Kind) -> bool:
        actors = [kind.track, kind.category] if kind.category else [kind.track]
        return (
            any(_fits(code, kind.label) for code in self.codes)
            and (not self.actors or any(_fits(one, actor) for one in self.actors for actor in actors))
            and (
                not self.modifiers or any(_fits(one, its) for one in self.modifiers for its in kind.modifiers)
            )
        )


@dataclass(frozen=True)
class Behaviour:
    rules: tuple[Rule, ...]
    point: bool = False
    cant_tell: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class OwnTracks:
    """A coder whose codes stand in columns or tiers of their own, beside the first coder's."""

    actors: dict[str, str]  # the map's actor -> this coder's track
    window: tuple[Rule, ...] = ()


@dataclass(frozen=True)
class CodeMap:
    place: str
    behaviours: dict[str, Behaviour]
    cant_tell: tuple[Rule, ...] = ()
    window: tuple[Rule, ...] = ()
    unused: tuple[Rule, ...] = ()
    coders: dict[str, OwnTracks] = field(default_factory=dict)

    @classmethod
    def parse(cls, settings: Settings) -> Self:
        listed = settings.values.get("behaviours")
        section = (
            Settings(settings.place, dict.fromkeys(settings.texts("behaviours"), ""))
            if isinstance(listed, list)
            else settings.section("behaviours")
        )
        coders = settings.section("coders")
        distinct = len(set(map(tidy, section.values))) == len(section.values)
        require(distinct, f"{section.place}: two behaviours differ only in spacing or accents. Join them.")
        return cls(
            settings.place,
            {tidy(name): _behaviour(section, name) for name in section.values},
            _rules(settings, "cant_tell"),
            _rules(settings, "window"),
            _rules(settings, "unused"),
            {tidy(name): _own_tracks(coders.section(name).folded()) for name in coders.values},
        )

    @property
    def points(self) -> frozenset[str]:
        return frozenset(name for name, behaviour in self.behaviours.items() if behaviour.point)

    @property
    def spellings(self) -> list[str]:
        """Every code that the map names."""
        return [tidy(code) for rule in self._rules for code in rule.codes]

    def meaning(self, kind: Kind, coder: str = "", by_model: bool = False) -> Meaning | None:
        """None for a code that the map does not name."""
        key = kind, coder, by_model
        if key not in self._meanings:
            self._meanings[key] = (by_model and self._own_name(kind)) or self._meaning(kind, coder)
        return self._meanings[key]

    def window_of(self, coder: str) -> tuple[Rule, ...]:
        return self.coders[coder].window or self.window if coder in self.coders else self.window

    def left_out_by(self, coder: str) -> list[str]:
        """The behaviours for which a coder with tracks of their own has none."""
        actors = self.coders[coder].actors if coder in self.coders else {}
        return [
            name
            for name, one in self.behaviours.items()
            if actors
            and not any(_fits(its, actor) for rule in one.rules for its in rule.actors for actor in actors)
        ]

    @property
    def _rules(self) -> list[Rule]:
        own = (rule for one in self.behaviours.values() for rule in (*one.rules, *one.cant_tell))
        return [*self.cant_tell, *self.window, *self.unused, *own]

    @cached_property
    def _meanings(self) -> dict[tuple[Kind, str, bool], Meaning | None]:
        return {}

    def _own_name(self, kind: Kind) -> Meaning | None:
        """Pre-codes go by the behaviours' own names. An annotation added with no value takes its track's."""
        meanings = {CANT_TELL: Meaning(hides=tuple(self.behaviours))}
        meanings |= {name: Meaning((name,)) for name in self.behaviours}
        if label := tidy(kind.label):
            return meanings.get(label)
        return next(
            (one for name, one in meanings.items() if column_key(name) == column_key(kind.track)), None
        )

    def _meaning(self, kind: Kind, coder: str) -> Meaning | None:
        def matches(rules: tuple[Rule, ...]) -> bool:
            return any(rule.matches(kind) for rule in rules)

        is_window = matches(self.window_of(coder))
        own = (
            {track: actor for actor, track in self.coders[coder].actors.items()}
            if coder in self.coders
            else {}
        )
        if kind.track in own:
            kind = kind._replace(track=own[kind.track])
        elif own or any(
            kind.track in one.actors.values() or matches(one.window) for one in self.coders.values()
        ):
            return Meaning(is_window=is_window)
        hides = tuple(
            name for name, one in self.behaviours.items() if matches((*self.cant_tell, *one.cant_tell))
        )
        makes = tuple(
            name for name, one in self.behaviours.items() if name not in hides and matches(one.rules)
        )
        meaning = Meaning(makes, hides, is_window)
        return meaning if any(meaning) or (matches(self.unused) and not self._is_slip(kind, coder)) else None

    def _is_slip(self, kind: Kind, coder: str) -> bool:
        """Whether it is another spelling of a code that is used, which a `*` in `unused` would hide."""
        label, track = tidy(kind.label), tidy(kind.track)
        actors = {tidy(actor) for rule in self._rules for actor in rule.actors}
        labels, tracks = respelt([label], self.spellings), respelt([track], actors)
        meant = kind._replace(label=labels.get(label, label), track=tracks.get(track, track))
        return bool(labels or tracks) and any(self._meaning(meant, coder) or ())


def literal(text: str) -> str:
    """The pattern that matches just `text`."""
    return tidy(text).replace("*", r"\*")


def _fits(pattern: str, text: str) -> bool:
    pattern, text = tidy(pattern), tidy(text)
    first, *rest = (part.replace(r"\*", "*") for part in re.split(r"(?<!\\)\*", pattern))
    if not rest:
        return text == first
    remaining = text.removeprefix(first) if text.startswith(first) else None
    for part in filter(None, rest[:-1]):
        remaining = remaining.partition(part)[2] if remaining and part in remaining else None
    return remaining is not None and remaining.endswith(rest[-1])


def _rules(settings: Settings, key: str) -> tuple[Rule, ...]:
    """A code, a rule such as {actor: child, codes: [a, b]}, or a list of either."""
    value: Any = settings.values.get(key) or []
    rules = []
    for item in value if isinstance(value, list) else [value]:
        rule = Settings(
            f"{settings.place}, {key}", item if isinstance(item, dict) else {"codes": [item]}
        ).folded()
        rule.allow(_RULE_KEYS)
        rules.append(Rule.parse(rule))
    return tuple(rules)


def _behaviour(section: Settings, name: str) -> Behaviour:
    require(name.strip(), f"{section.place}: a behaviour has no name. Give it one.")
    try:
        require_writable(tidy(name), "a behaviour")
    except InputError as error:
        raise InputError(f"{section.place}: {error}") from None
    if not isinstance(section.values[name], dict):
        return Behaviour(_rules(section, name) or (Rule((literal(name),)),))
    settings = section.section(name).folded()
    settings.allow({*_RULE_KEYS, "point", "cant_tell"})
    return Behaviour(
        (Rule.parse(settings, literal(name)),), settings.flag("point"), _rules(settings, "cant_tell")
    )


def _own_tracks(settings: Settings) -> OwnTracks:
    settings.allow({"actors", "window"})
    actors = settings.section("actors")
    return OwnTracks({actor: actors.text(actor) or "" for actor in actors.values}, _rules(settings, "window"))
