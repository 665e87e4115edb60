"""Which of the faces in a video is the one that the study is about.

The choice is made over the whole video, so that an adult is not taken for the child while the child's face
is hidden: faces seen together tell who is who, and a face seen alone goes to whoever has that place and size.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.media.probe import Box

# A rule's weights for a face's x, y and size: the highest sum wins.
RULES = {
    "only": (0, 0, 0),
    "left": (-1, 0, 0),
    "right": (1, 0, 0),
    "top": (0, -1, 0),
    "bottom": (0, 1, 0),
    "largest": (0, 0, 1),
    "smallest": (0, 0, -1),
}
CHOICES = f"{', '.join(RULES)}, or a box as left,top,width,height in displayed pixels"

# A face seen for less than both of these is a passer-by or a false detection, whatever the rule.
_PASSING_S, _PASSING_SHARE = 1.0, 0.1


@dataclass(frozen=True)
class FaceChoice:
    rule: str = "only"
    box: Box | None = None  # only faces whose centre lies here count

    @classmethod
    def parse(cls, text: str) -> Self:
        if (rule := text.strip().lower()) in RULES:
            return cls(rule)
        if not (box := re.fullmatch(r"[\[( ]*" + r"[,; ]+".join([r"(\d+)"] * 4) + r"[]) ]*", text)):
            raise InputError(f"{text!r} does not say which face to follow. Write one of: {CHOICES}.")
        left, top, width, height = map(int, box.groups())
        return cls(box=(left, top, width, height))

    def pick(self, frames: np.ndarray, tracks: np.ndarray, places: np.ndarray, fps: float) -> np.ndarray:
        """Which sightings are the chosen person's, at most one to a frame.

        Each sighting has a frame number, a track, and a place: x, y and size in displayed pixels.
        """
        rows = np.arange(len(frames))
        if self.box:
            offsets = places[:, :2] - self.box[:2]
            rows = rows[((offsets >= 0) & (offsets < self.box[2:])).all(axis=1)]
        if not len(rows):
            return rows
        frames, places = frames[rows], places[rows]
        tracks = np.unique(tracks[rows], return_inverse=True)[1]
        together = np.bincount(frames)[frames] > 1
        passing = min(_PASSING_S * fps, _PASSING_SHARE * len(np.unique(frames)))

        def vote(score: np.ndarray, by_place: bool) -> np.ndarray:
            """Keep the tracks that score best in most of the frames that they share with another."""
            won = np.zeros(len(rows), bool)
            won[_best_in_each(frames, score)] = True
            votes = np.bincount(tracks, np.where(won, 1, -1) * together)
            if by_place:
                ours, theirs = (np.median(places[together & side], axis=0) for side in (won, ~won))
                nearer = np.bincount(tracks, np.sign(distance(places, theirs) - distance(places, ours)))
                votes = np.where(votes == 0, nearer, votes)
            kept = np.flatnonzero(votes[tracks] >= 0)
            return kept[_best_in_each(frames[kept], score[kept])]

        if self.rule != "only" and together.any():
            chosen = vote(places @ RULES[self.rule], by_place=True)
            if min(len(chosen), len(rows) - len(chosen)) >= passing:
                return rows[chosen]
        chosen = vote(np.bincount(tracks)[tracks], by_place=False)  # whoever stays longest
        others = len(rows) - len(chosen)
        require(
            self.rule != "only" or others < passing,
            f"more than one face is in view, the others for {others / fps:.1f} s. Say which to follow: "
            f"{CHOICES.removeprefix('only, ')}.",
        )
        return rows[chosen]


def _best_in_each(frames: np.ndarray, score: np.ndarray) -> np.ndarray:
    order = np.lexsort((-score, frames))
    return order[np.unique(frames[order], return_index=True)[1]]


def distance(places: np.ndarray, place: np.ndarray) -> np.ndarray:
    """In face sizes. Twice the size counts as much as standing two faces away."""
    apart = np.hypot(*(places[:, :2] - place[:2]).T) / places[:, 2]
    return apart + 2 * np.abs(np.log2(places[:, 2] / place[2]))
