"""Which sightings are the child's, and which the adult's. Who is the child is never guessed."""

from dataclasses import dataclass, field

import numpy as np

from dyadscope.errors import require
from dyadscope.faces.answers import NOBODY, UNANSWERED, parse_answer
from dyadscope.faces.choice import RULES, FaceChoice
from dyadscope.faces.identity import Person, people_in, real_faces
from dyadscope.faces.sightings import COLUMNS, FPS, Sightings
from dyadscope.media.probe import Box

# A face that is seen for less than these seconds, and for less than this share of the longest seen.
_GLIMPSE_S, _PASSING_S, _PASSING_SHARE = 1.0, 5.0, 0.1
_MIDDLE = 0.08  # of the picture, to either side: a lone face there is on neither side

_PICTURE = "A face that never moves was taken for a picture, and left out"
_NO_CHILD = "The child's face is never found"
_LONE_ADULT = (
    "`face` does not show the only face to be the child's, so it counts as the adult's. If it is the "
    "child's, give the recording its own `face`, `only`"
)
_LONE_CHILD = "The only face counts as the child's, though `face` speaks of two. Check it with `describe`"
_SWAPPED = "The two people change places. Check with `describe` that the child is followed"
_CROWD = "More than two people are in view. Check with `describe` that the child is followed"


@dataclass
class Dyad:
    """Each person's rows of the sightings, at most one to a frame."""

    child: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    adult: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    notices: list[str] = field(default_factory=list)
    undecided: list[np.ndarray] = field(default_factory=list)  # from the left, if nothing says who is who


def child_and_adult(seen: Sightings, face: str) -> Dyad:
    """Apply the answer `face`. The adult is whoever else is seen longest."""
    choice, (rows, has_picture) = parse_answer(face), real_faces(seen)
    people, dyad = people_in(seen, rows), Dyad(notices=[_PICTURE] * has_picture)
    longest = max(map(len, people), default=0)

    def stays(person: Person, seconds: float) -> bool:
        return len(person) >= min(seconds * FPS, _PASSING_SHARE * longest)

    # A glimpse of a face that keeps its place may be all that is seen of the child, so a rule may take it.
    ruled = choice.rule != UNANSWERED or bool(choice.box)
    staying = [
        one
        for one in people
        if stays(one, _PASSING_S) or (ruled and stays(one, _GLIMPSE_S) and one.moves < 0.5)
    ]
    cast = _cast(staying, people)
    if len(cast) > 1 and not ruled:
        dyad.undecided = [one.rows for one in _ranked(cast, "left")]
        return dyad
    if choice.box:
        child, dyad.child = _in_box(cast, choice.box)
    elif child := _chosen(cast, choice, dyad.notices):
        dyad.child = child.rows
    others = [one for one in cast if one is not child and stays(one, _PASSING_S)]
    dyad.adult = others[0].rows if others else dyad.adult
    dyad.notices += [_CROWD] * (len(others) > 1 and not choice.box)
    dyad.notices += [_NO_CHILD] * (not len(dyad.child) and choice.rule != NOBODY and not others)
    return dyad


def _cast(staying: list[Person], everyone: list[Person]) -> list[Person]:
    """Those who are surely different people: each is seen with each other, or keeps a seat of their own."""
    cast: list[Person] = []
    for person in staying:
        cast += [person] * all(person.meets(other) for other in cast)
    if len(cast) == 1:
        main, *alone = (one for one in everyone if one is cast[0] or not one.meets(cast[0]))
        total = len(main) + sum(map(len, alone))
        if main.is_seated and len(main) >= 0.9 * total:
            return cast
        if main.is_seated and alone[0].is_seated and len(main) + len(alone[0]) >= 0.9 * total:
            return [main, alone[0]]
        for other in alone:  # one person, who moves about
            if not main.meets(other):
                main.add(other.rows)
    return cast


def _chosen(cast: list[Person], choice: FaceChoice, notices: list[str]) -> Person | None:
    if not cast or choice.rule == NOBODY:
        return None
    number = int(choice.rule) if choice.rule.isdigit() else 0
    if len(cast) == 1:
        return cast[0] if _may_be_child(cast[0], choice.rule, notices) else None
    rule = "left" if number else choice.rule
    if any(RULES[rule][:2]) and 0.1 < _wins(cast[0], cast[1], rule).mean() < 0.9:
        notices.append(_SWAPPED)
    if number > len(cast):
        notices.append(_NO_CHILD)
        return None
    return _ranked(cast, rule)[max(number - 1, 0)]


def _may_be_child(lone: Person, rule: str, notices: list[str]) -> bool:
    """A lone face is the adult's on the side that the rule does not name, and under `smallest`."""
    weights = RULES[("left" if rule == "1" else "right") if rule.isdigit() else rule][:2]
    shares = lone.seen.measures[lone.rows][:, [COLUMNS.index("x"), COLUMNS.index("y")]]
    side = float(np.median((shares - 0.5) @ weights))
    if side < -_MIDDLE or rule == "smallest":
        notices.append(_LONE_ADULT)
        return False
    notices += [_LONE_CHILD] * (side < _MIDDLE and rule not in (UNANSWERED, "largest"))
    return True


def _ranked(cast: list[Person], rule: str) -> list[Person]:
    """By the rule. If it holds of neither of two for most of the time, their first moments decide."""

    def beats(one: Person, other: Person) -> bool:
        wins = _wins(one, other, rule)
        return bool((wins if abs(wins.mean() - 0.5) > 1 / 6 else wins[: len(wins) // 4 + 1]).mean() > 0.5)

    return sorted(cast, key=lambda one: -sum(beats(one, other) for other in cast if other is not one))


def _wins(one: Person, other: Person, rule: str) -> np.ndarray:
    """Whether the rule takes `one`, in each frame that shows both, or else by their usual places."""
    _, ours, theirs = np.intersect1d(one.frames, other.frames, return_indices=True)
    apart = one.seen.places[one.rows[ours]] - one.seen.places[other.rows[theirs]]
    return (apart if len(apart) else (one.place - other.place)[None]) @ RULES[rule] > 0


def _in_box(cast: list[Person], box: Box) -> tuple[Person | None, np.ndarray]:
    """The person who belongs in the box, not one who leans into it, and their rows there."""
    inside = {}
    for person in cast:
        offsets = person.seen.places[person.rows, :2] - box[:2]
        rows = person.rows[((offsets >= 0) & (offsets < box[2:])).all(axis=1)]
        if len(rows) > len(person) / 3:
            inside[person] = rows
    if not inside:
        return None, np.zeros(0, int)
    first, *others = sorted(inside, key=lambda one: inside[one][0])
    for other in others:
        together = np.intersect1d(*(first.seen.frames[inside[one]] for one in (first, other)))
        require(
            len(together) < min(len(inside[first]), len(inside[other])) / 2,
            f"more than one face is in the box {','.join(map(str, box))}. Draw it around the child's alone.",
        )
    return first, inside[first]
