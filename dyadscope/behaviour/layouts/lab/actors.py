"""Checking that a code map does not pool several actors' events or leave a code ambiguous."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import combinations

from dyadscope.behaviour.layouts.lab.codemap import Claim, CodeMap
from dyadscope.behaviour.layouts.lab.rules import Verdict
from dyadscope.codes.observations import Kind, describe
from dyadscope.errors import Problems
from dyadscope.io.spelling import tidy

_PERSON = re.compile(
    r"(?<![^\W\d_])(?:child|chi|infant|baby|toddler|kid|kind|enfant|twin|sibling|sib|peer|partner|adult|parent"
    r"|caregiver|mother|mot|mom|mum|mama|mutter|mère|madre|father|fat|dad|papa|vater|père|padre|teacher"
    r"|experimenter|examiner|stranger|subject|participant|speaker)(?![^\W\d_])"
)
_CHANNEL = re.compile(
    r"(?:face|facial|voice|vocal|vocali[sz]ation|speech|gaze|look|eye|head|hand|body|posture|gesture|touch"
    r"|affect|emotion|expression)s?"
)
_OWN_NAME = "the recording's own subject"


def check_actors(
    code_map: CodeMap, seen: Iterable[tuple[Kind, str]], own_names: Collection[str], problems: Problems
) -> None:
    """Refuse ambiguous rules.

    Args:
        seen: Each kind of event in the study, with its coder.
        own_names: Tracks that are named after their recording's subject. Together they are one actor.
    """

    def actor(claim: Claim) -> str:
        return _OWN_NAME if claim.kind.track in own_names else tidy(claim.kind.track)

    claims = [claim for kind, coder in seen for claim in code_map.claims(kind, coder)]
    measured = {actor(claim) for claim in claims if claim.key == "behaviours" and claim.is_used}
    vocabulary: dict[str, set[str]] = defaultdict(set)
    unnamed: dict[str, list[Claim]] = defaultdict(list)
    errors = []
    for claim in claims:
        vocabulary[actor(claim)].add(tidy(claim.kind.label))
        if claim.verdict is Verdict.UNCLEAR:
            errors.append(
                f"{describe(*claim.kind[:2])} fits both {claim.title} and `unused`, and neither is the more "
                "specific. Name the actor and the code in the rule that is meant."
            )
        elif not claim.rule.says_whose(claim.kind):
            unnamed[claim.title].append(claim)

    for title, own in unnamed.items():
        # With no actor, a can't-tell or a window is of the whole scene.
        used = [claim for claim in own if claim.is_used and (actor(claim) or "" in measured)]
        actors = sorted(set(map(actor, used)))
        if own[0].key == "behaviours":
            pooled = len(actors) > 1 and not (_are_channels(actors) and are_one_person(actors, vocabulary))
            if len(actors) > 1 and not pooled:
                problems.notices.append(f"{code_map.place}: {title} joins the codes of {_listed(actors)}.")
        else:
            pooled = len({(claim.rule, actor(claim)) for claim in used}) > len({claim.rule for claim in used})
            kept = {claim.rule for claim in own if claim.is_used}
            errors += [
                f"`unused` takes {describe(*claim.kind[:2])} from {title}, though that actor's behaviours "
                f"are measured. Give {title} an `actor`, or remove the code from it."
                for claim in own
                if claim.rule not in kept and actor(claim) in measured
            ]
        if pooled:
            errors.append(
                f"{title} matches the events of {_listed(actors)}. Say whose are meant with `actor`, and "
                "list the others under `unused`. To pool them, give `actor` a list or '*'."
            )
    problems.errors += [f"{code_map.place}: {error}" for error in dict.fromkeys(errors)]


def are_one_person(actors: list[str], vocabulary: dict[str, set[str]]) -> bool:
    """Whether they are tiers or columns of one person, such as `face` and `voice`: no code is in two."""
    people = {tuple(_PERSON.findall(name.casefold())) for name in actors}
    numbered = len({re.sub(r"\d+|(?<=[\W_])\w$", "", name) for name in actors}) < len(actors)
    return (
        len(people) == 1
        and not numbered
        and not any(vocabulary[one] & vocabulary[other] for one, other in combinations(actors, 2))
    )


def _are_channels(actors: list[str]) -> bool:
    """Whether the names differ only in words such as `face` and `voice`. Any other may name a person."""
    words = (re.findall(r"[^\W_]+", name.casefold()) for name in actors)
    return len({frozenset(word for word in own if not _CHANNEL.fullmatch(word)) for own in words}) == 1


def _listed(actors: list[str]) -> str:
    names = [name if name == _OWN_NAME else repr(name) if name else "no actor ('')" for name in actors]
    return f"{', '.join(names[:-1][:20])} and {names[-1]}"
