"""Linking a video's tracks into people, by who is seen at once, by place and by appearance."""

from collections.abc import Iterator

import numpy as np

from dyadscope.faces.choice import distance
from dyadscope.faces.sightings import FPS, FRAMES_PER_EMBEDDING, Sightings

# Appearances are compared by cosine distance. Within a clip, an adult's face lies about 0.01 from itself,
# 0.05 to 0.3 from another's, and over 0.5 from a false detection.
_NOISE, _CHANGED, _NO_FACE = 0.01, 0.04, 0.5
_GALLERY = 256  # embeddings that stand for a person
_NEAR = 0.75  # in face sizes: no further than this is the same place
_PLACE_WEIGHT = 0.7  # a face goes against its place only if it is twice as like someone else
_STRANGER = 0.7  # of the distance between two people: a face in a new place that differs more is a third
_MOST_PEOPLE = 12
_STAYS_S = 10.0


class Person:
    def __init__(self, seen: Sightings, rows: np.ndarray) -> None:
        self.seen, self.rows, self.look = seen, rows[:0], np.zeros((0, seen.embeddings.shape[1]), np.float32)
        self.add(rows)

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, rows: np.ndarray) -> None:
        self.rows = np.sort(np.r_[self.rows, rows], kind="stable")
        self.frames = self.seen.frames[self.rows]
        if len(self.look) < _GALLERY or len(rows) > len(self) / _GALLERY * 8:
            own = _embedded(self.seen, self.rows)
            self.look = _unit(self.seen.embeddings[own[:: len(own) // _GALLERY + 1]])

    @property
    def place(self) -> np.ndarray:
        return np.median(self.seen.places[self.rows], axis=0)

    @property
    def is_seated(self) -> bool:
        return bool(np.percentile(distance(self.seen.places[self.rows], self.place), 90) < _NEAR)

    @property
    def moves(self) -> float:
        """How far, in face sizes."""
        return _range(self.seen.places[self.rows, :2]) / self.place[2]

    def meets(self, other: "Person") -> bool:
        """Whether they share a frame, and so are two people."""
        at = np.searchsorted(self.frames, other.frames).clip(max=len(self) - 1)
        return bool((self.frames[at] == other.frames).any())

    def unlike(self, other: "Person") -> float:
        """How far the other's appearances typically lie from the nearest of ours. NaN if either has none."""
        if not (len(self.look) and len(other.look)):
            return np.nan
        return float(np.median(1 - (other.look @ self.look.T).max(1)))

    def away(self, other: "Person") -> float:
        """How far the other is from where this person was just before or after."""
        before = max(int(np.searchsorted(self.frames, other.frames[0])) - 1, 0)
        after = min(int(np.searchsorted(self.frames, other.frames[-1])), len(self) - 1)
        if self.seen.tracks[other.rows[0]] in self.seen.tracks[self.rows[[before, after]]]:
            return 0.0
        theirs = self.seen.places[other.rows[[0, -1]]]
        ours = self.seen.places[self.rows[[before, after]]]
        return float(min(distance(theirs[[end]], ours[end])[0] for end in (0, 1)))


def people_in(seen: Sightings, rows: np.ndarray) -> list[Person]:
    """The people among these sightings, the longest seen first. None has two sightings in a frame."""
    tracks = _tracks(seen, rows)
    pieces = [Person(seen, piece) for track in tracks for piece in _pieces(seen, track)]
    if not pieces:
        return []
    people = _anchors(pieces)
    known, middle = len(people), np.median(people[-1].frames)
    limit = _STRANGER * people[0].unlike(people[1]) if known > 1 else _CHANGED
    # Outwards in time, so that each piece follows on from one that is placed. Scraps must not block the rest.
    for piece in sorted(pieces, key=lambda one: (len(one) < FPS, np.abs(one.frames - middle).min())):
        if piece not in people:
            _place(piece, people, limit if limit > _NOISE else _CHANGED)
    # Whoever stays long, and never meets one of the first two, is that one in a new place and pose.
    for extra in people[known:] if known > 1 else ():
        apart = [one for one in people[:known] if not one.meets(extra)]
        if apart and len(extra) >= _STAYS_S * FPS:
            min(apart, key=lambda one: one.unlike(extra)).add(extra.rows)
            people.remove(extra)
    for person in people:
        _bridge(person, tracks)
    return sorted(people, key=len, reverse=True)


def real_faces(seen: Sightings) -> tuple[np.ndarray, bool]:
    """The rows that are neither false detections nor of a picture, and whether there was a picture."""
    rows = np.arange(len(seen.frames))
    if not len(rows):
        return rows, False
    spots = [Person(seen, own) for own in _spots(seen, _tracks(seen, rows))]
    main = max(spots, key=lambda spot: len(spot) * spot.place[2])
    spots = [
        spot
        for spot in spots
        if not (main.unlike(spot) > _NO_FACE and (spot.place[2] < main.place[2] / 2 or spot.moves < 0.1))
    ]
    live = [spot for spot in spots if not _is_still(spot)]
    if not any(len(spot) >= FPS for spot in live):  # with nobody to compare with, a few seconds prove nothing
        live = [spot for spot in spots if spot in live or len(spot) < 60 * FPS]
    return np.sort(np.concatenate([rows[:0], *(spot.rows for spot in live)])), len(live) < len(spots)


def _is_still(spot: Person) -> bool:
    """Whether it stays put without a blink or a glance, or for longer than anyone can."""
    eyes = _range(spot.seen.measures[spot.rows, -6:])
    return len(spot) >= 2 * FPS and spot.moves < 0.02 and (eyes < 0.1 or len(spot) >= 60 * FPS)


def _range(values: np.ndarray) -> float:
    return float(np.ptp(np.percentile(values, [1, 99], axis=0), axis=0).max())


def _tracks(seen: Sightings, rows: np.ndarray) -> list[np.ndarray]:
    rows = rows[np.argsort(seen.tracks[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(seen.tracks[rows])) + 1) if len(rows) else []


def _spots(seen: Sightings, tracks: list[np.ndarray]) -> Iterator[np.ndarray]:
    """The rows of tracks that lie in one place, since a faint face is lost and found again and again."""
    tracks = sorted(tracks, key=len, reverse=True)
    places, free = (
        np.array([np.median(seen.places[one], axis=0) for one in tracks]),
        np.ones(len(tracks), bool),
    )
    while free.any():
        same = free & (distance(places, places[free.argmax()]) < _NEAR / 2)
        yield np.concatenate([tracks[index] for index in np.flatnonzero(same)])
        free &= ~same


def _pieces(seen: Sightings, track: np.ndarray) -> list[np.ndarray]:
    """A track, less the rows around each jump in its appearance: there it may have passed to another face."""
    own = _embedded(seen, track)
    look, at = _unit(seen.embeddings[own]), np.searchsorted(track, seen.embedded[own])
    cuts = [0]
    for step in np.flatnonzero(1 - (look[1:] * look[:-1]).sum(1) > _CHANGED):
        if 1 - (look[max(step - 3, 0) : step + 1] @ look[step + 1 : step + 5].T).max() > _CHANGED:
            cuts += [at[step] + 1, at[step + 1]]
    return [track[first:stop] for first, stop in np.reshape([*cuts, len(track)], (-1, 2))]


def _bridge(person: Person, tracks: list[np.ndarray]) -> None:
    """Give a person the rows between two of their pieces of one track."""
    owned, gaps = np.zeros(len(person.seen.frames), bool), [person.rows[:0]]
    owned[person.rows] = True
    for track in tracks:
        at = np.flatnonzero(owned[track])
        short = (np.diff(at) > 1) & (np.diff(at) <= FRAMES_PER_EMBEDDING)
        gaps += [track[first + 1 : stop] for first, stop in zip(at[:-1][short], at[1:][short], strict=True)]
    rows = np.concatenate(gaps)
    rows = rows[~np.isin(person.seen.frames[rows], person.frames)]
    person.add(rows[np.unique(person.seen.frames[rows], return_index=True)[1]])


def _anchors(pieces: list[Person]) -> list[Person]:
    """The two pieces that are seen together longest, or else the longest."""
    pieces = sorted(pieces, key=len, reverse=True)[:1000]
    first, last = np.array([one.frames[[0, -1]] for one in pieces]).T
    shared = np.triu(np.minimum.outer(last, last) - np.maximum.outer(first, first) + 1, 1)
    pair = np.unravel_index(shared.argmax(), shared.shape)
    return [pieces[index] for index in pair] if shared.max() > 0 else pieces[:1]


def _place(piece: Person, people: list[Person], limit: float) -> None:
    """Give the piece to the likeliest person who is not seen elsewhere meanwhile, or to a new one."""
    costs = {}
    for person in (one for one in people if not one.meets(piece)):
        away, unlike = person.away(piece), person.unlike(piece)
        if away < _NEAR or unlike < limit:
            likeness = np.log(_NOISE + (limit if np.isnan(unlike) else max(unlike, 0)))
            costs[person] = likeness * min(len(piece.look) / 3, 1) + _PLACE_WEIGHT * min(away / _NEAR, 1)
    if costs:
        min(costs, key=costs.__getitem__).add(piece.rows)
    elif len(people) < _MOST_PEOPLE:
        people.append(piece)
    elif len(piece) > len(least := min(people[2:], key=len)):
        people[people.index(least)] = piece


def _embedded(seen: Sightings, rows: np.ndarray) -> np.ndarray:
    """Which embeddings belong to these rising rows."""
    at = np.searchsorted(seen.embedded, rows)
    inside = at < len(seen.embedded)
    return at[inside][seen.embedded[at[inside]] == rows[inside]]


def _unit(embeddings: np.ndarray) -> np.ndarray:
    values = embeddings.astype(np.float32)
    return values / np.linalg.norm(values, axis=1, keepdims=True).clip(min=1e-6)
