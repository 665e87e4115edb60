"""A rule of the code map: which events it matches, and whether a rule in `unused` overrides it."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import Any, Self

from dyadscope.codes.observations import Kind
from dyadscope.errors import require
from dyadscope.io.spelling import tidy
from dyadscope.io.study_settings import Settings

RULE_KEYS = ("codes", "actor", "modifier")


class Verdict(Enum):
    USED = auto()
    UNUSED = auto()
    UNCLEAR = auto()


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
            any(fits(code, kind.label) for code in self.codes)
            and (not self.actors or any(fits(one, actor) for one in self.actors for actor in actors))
            and (
                not self.modifiers or any(fits(one, its) for one in self.modifiers for its in kind.modifiers)
            )
        )

    def says_whose(self, kind: Kind) -> bool:
        """Whether `actor` covers the event's own subject, tier or column, and not just its category."""
        return any(fits(one, kind.track) for one in self.actors)

    def against(self, unused: Iterable["Rule"], kind: Kind) -> Verdict:
        """Whether this rule keeps an event that it matches. The more specific rule wins, by actor first."""
        verdict = Verdict.USED
        for other in (rule for rule in unused if rule.matches(kind)):
            pairs = zip(other._specificity(kind), self._specificity(kind), strict=True)
            actor, *rest = ((theirs > ours) - (theirs < ours) for theirs, ours in pairs)
            if actor > 0 or (max(rest) > 0 and min(actor, *rest) == 0):
                return Verdict.UNUSED
            if max(rest) > 0:
                verdict = Verdict.UNCLEAR
        return verdict

    def _specificity(self, kind: Kind) -> tuple[tuple[float, ...], ...]:
        """How specific the rule is about actor, code and modifier. A subject outranks a category."""
        category = [kind.category] if kind.category else []
        return (
            (_fixed_characters(self.actors, [kind.track]), _fixed_characters(self.actors, category)),
            (_fixed_characters(self.codes, [kind.label]),),
            (_fixed_characters(self.modifiers, kind.modifiers),),
        )


def parse_rules(settings: Settings, key: str) -> tuple[Rule, ...]:
    """A code, a rule such as {actor: child, codes: [a, b]}, or a list of either."""
    value: Any = settings.values.get(key) or []
    rules = []
    for item in value if isinstance(value, list) else [value]:
        rule = Settings(
            f"{settings.place}, {key}", item if isinstance(item, dict) else {"codes": [item]}
        ).folded()
        rule.allow(RULE_KEYS)
        rules.append(Rule.parse(rule))
    return tuple(rules)


def literal(text: str) -> str:
    """The pattern that matches just `text`."""
    return tidy(text).replace("*", r"\*")


def fits(pattern: str, text: str) -> bool:
    """Whether `text` matches a pattern in which only `*` is special."""
    parts = _between_stars(pattern)
    if len(parts) == 1:
        return tidy(text) == parts[0]
    return fnmatchcase(tidy(text), "*".join(re.sub(r"[*?[]", r"[\g<0>]", part) for part in parts))


def _between_stars(pattern: str) -> list[str]:
    return [part.replace(r"\*", "*") for part in re.split(r"(?<!\\)\*", tidy(pattern))]


def _fixed_characters(patterns: Iterable[str], texts: Iterable[str]) -> float:
    """The most characters that a fitting pattern fixes. One with no star outranks all that have one."""
    fitting = (_between_stars(one) for one in patterns if any(fits(one, text) for text in texts))
    return max((sum(map(len, parts)) if parts[1:] else math.inf for parts in fitting), default=0)
