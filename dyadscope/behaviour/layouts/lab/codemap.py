"""The code map: which of a lab's codes make each behaviour, mean "can't tell", or mark the coded window."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from dyadscope.behaviour.layouts.lab.rules import RULE_KEYS, Rule, Verdict, fits, literal, parse_rules
from dyadscope.codes.observations import Kind
from dyadscope.errors import InputError, require
from dyadscope.events import ANY, CANT_TELL, cant_tell_label, hidden_by
from dyadscope.io.spelling import require_writable, respelt, tidy
from dyadscope.io.study_settings import Settings
from dyadscope.io.tables import column_key

KEYS = ("behaviours", "cant_tell", "window", "unused", "coders")


class Meaning(NamedTuple):
    """What a code stands for in the map."""

    behaviours: tuple[str, ...] = ()
    hides: tuple[str, ...] = ()  # the behaviours that cannot be coded while it lasts
    is_window: bool = False


class Claim(NamedTuple):
    """A rule that matches a kind of event."""

    key: str  # behaviours, cant_tell or window
    behaviour: str | None  # None in the map's own cant_tell and window
    rule: Rule
    kind: Kind  # under the first coder's name for its track
    verdict: Verdict

    @property
    def is_used(self) -> bool:
        return self.verdict is not Verdict.UNUSED

    @property
    def title(self) -> str:
        if self.key == "behaviours":
            return f"the behaviour {self.behaviour!r}"
        return f"`{self.key}`" if self.behaviour is None else f"the `{self.key}` of {self.behaviour!r}"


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
            parse_rules(settings, "cant_tell"),
            parse_rules(settings, "window"),
            parse_rules(settings, "unused"),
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
        """What the map makes of a kind of event. None for a code that it does not name."""
        key = kind, coder, by_model
        if key not in self._meanings:
            own = self._own_name(kind) or self._cant_tell(kind, coder) if by_model else None
            self._meanings[key] = own or self._meaning(kind, coder) or self._unmarked_cant_tell(kind, coder)
        return self._meanings[key]

    def claims(self, kind: Kind, coder: str) -> list[Claim]:
        """The rules that match, each with whether `unused` overrules it."""
        own = self.coders.get(coder, OwnTracks({}))
        groups: list[tuple[str, str | None, tuple[Rule, ...], Kind]] = [
            ("window", None, self.window_of(coder), kind)
        ]
        if renamed := self._as_first_coders(kind, coder):
            groups.append(("cant_tell", None, self.cant_tell, renamed))
            for name, one in self.behaviours.items():
                groups += [
                    ("cant_tell", name, one.cant_tell, renamed),
                    ("behaviours", name, one.rules, renamed),
                ]
        return [
            Claim(key, name, rule, its, rule.against(() if rule in own.window else self.unused, its))
            for key, name, rules, its in groups
            for rule in rules
            if rule.matches(its)
        ]

    def window_of(self, coder: str) -> tuple[Rule, ...]:
        return self.coders[coder].window or self.window if coder in self.coders else self.window

    def left_out_by(self, coder: str) -> list[str]:
        """The behaviours for which a coder with tracks of their own has none."""
        actors = self.coders[coder].actors if coder in self.coders else {}
        return [
            name
            for name, one in self.behaviours.items()
            if actors
            and not any(fits(its, actor) for rule in one.rules for its in rule.actors for actor in actors)
        ]

    @property
    def _rules(self) -> list[Rule]:
        own = (rule for one in self.behaviours.values() for rule in (*one.rules, *one.cant_tell))
        return [*self.cant_tell, *self.window, *self.unused, *own]

    @cached_property
    def _meanings(self) -> dict[tuple[Kind, str, bool], Meaning | None]:
        return {}

    def _own_name(self, kind: Kind) -> Meaning | None:
        """The meaning of a pre-code, by its behaviour's name. An empty label takes its track's name."""
        meanings = {cant_tell_label(name): Meaning(hides=(name,)) for name in self.behaviours}
        meanings |= {CANT_TELL: Meaning(hides=(*self.behaviours, ANY))}
        meanings |= {name: Meaning((name,)) for name in self.behaviours}
        if label := tidy(kind.label):
            return meanings.get(label)
        return next(
            (one for name, one in meanings.items() if column_key(name) == column_key(kind.track)), None
        )

    def _cant_tell(self, kind: Kind, coder: str) -> Meaning | None:
        """A pre-code such as `cant_tell_smile` hides what the map makes of `smile`, or else that name."""
        if not (name := hidden_by(tidy(kind.label or kind.track))):
            return None
        track = hidden_by(kind.track) or kind.track
        meaning = self._meaning(kind._replace(track=track, label=name), coder)
        return Meaning(hides=meaning.behaviours if meaning else (name,))

    def _unmarked_cant_tell(self, kind: Kind, coder: str) -> Meaning | None:
        """Our labels for "can't tell" need no place in the map, as an export may not show that it is ours."""
        meaning = self._own_name(kind) or self._cant_tell(kind, coder) or Meaning()
        hides = tuple(name for name in meaning.hides if name and name in self.behaviours)
        return Meaning(hides=hides) if hides else None

    def _as_first_coders(self, kind: Kind, coder: str) -> Kind | None:
        """The kind under the map's name for its track. None if it is another coder's."""
        own = {track: actor for actor, track in self.coders.get(coder, OwnTracks({})).actors.items()}
        if kind.track in own:
            return kind._replace(track=own[kind.track])
        is_others = own or any(
            kind.track in one.actors.values() or any(rule.matches(kind) for rule in one.window)
            for one in self.coders.values()
        )
        return None if is_others else kind

    def _meaning(self, kind: Kind, coder: str) -> Meaning | None:
        used = {(claim.key, claim.behaviour) for claim in self.claims(kind, coder) if claim.is_used}
        hides = tuple(name for name in self.behaviours if {("cant_tell", None), ("cant_tell", name)} & used)
        makes = tuple(name for name in self.behaviours if name not in hides and ("behaviours", name) in used)
        meaning, renamed = Meaning(makes, hides, ("window", None) in used), self._as_first_coders(kind, coder)
        if any(meaning) or renamed is None:
            return meaning
        is_unused = any(rule.matches(renamed) for rule in self.unused) and not self._is_misspelt(
            renamed, coder
        )
        return meaning if is_unused else None

    def _is_misspelt(self, kind: Kind, coder: str) -> bool:
        """Whether it is another spelling of a code that is used, which a `*` in `unused` would hide."""
        label, track = tidy(kind.label), tidy(kind.track)
        actors = {tidy(actor) for rule in self._rules for actor in rule.actors}
        labels, tracks = respelt([label], self.spellings), respelt([track], actors)
        meant = kind._replace(label=labels.get(label, label), track=tracks.get(track, track))
        return bool(labels or tracks) and any(self._meaning(meant, coder) or ())


def _behaviour(section: Settings, name: str) -> Behaviour:
    require(name.strip(), f"{section.place}: a behaviour has no name. Give it one.")
    try:
        require_writable(tidy(name), "a behaviour")
    except InputError as error:
        raise InputError(f"{section.place}: {error}") from None
    if not isinstance(section.values[name], dict):
        return Behaviour(parse_rules(section, name) or (Rule((literal(name),)),))
    settings = section.section(name).folded()
    settings.allow({*RULE_KEYS, "point", "cant_tell"})
    return Behaviour(
        (Rule.parse(settings, literal(name)),), settings.flag("point"), parse_rules(settings, "cant_tell")
    )


def _own_tracks(settings: Settings) -> OwnTracks:
    settings.allow({"actors", "window"})
    actors = settings.section("actors")
    return OwnTracks(
        {actor: actors.text(actor) or "" for actor in actors.values}, parse_rules(settings, "window")
    )
