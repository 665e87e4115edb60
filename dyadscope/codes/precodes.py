"""A model's bouts, ready for a coding tool."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dyadscope import __version__
from dyadscope.behaviour.events import Events

CODER = "dyadscope"
NOTE = f"Pre-coded by a model, with {CODER} {__version__}. Check each event against the video."
CANT_TELL = "cant_tell"  # offered beside the behaviours, for the coder to mark what cannot be judged


@dataclass(frozen=True)
class Scheme:
    behaviours: Sequence[str]
    points: frozenset[str] = frozenset()
    rivals: Mapping[str, Sequence[str]] = field(default_factory=dict)  # what each behaviour cannot overlap

    @property
    def codes(self) -> list[str]:
        return list(dict.fromkeys([*self.behaviours, CANT_TELL]))


@dataclass(frozen=True)
class PreCodes:
    name: str
    bouts: Events  # on the recording's clock
    video: Path | None = None
    offset: float = 0.0  # seconds on the coder's clock at which the recording starts
    in_training: bool = False  # the model was trained on this person

    def milliseconds(self, label: str) -> Iterator[tuple[int, int, float]]:
        """(start, end, confidence) on the coder's clock, which starts at 0. No two bouts share an instant."""
        bouts = self.bouts.labelled(label).in_time_order()
        exact = (bouts.spans + self.offset) * 1000
        whole = exact.round().astype(int)
        touching = np.flatnonzero((whole[1:, 0] == whole[:-1, 1]) & ~bouts.is_point[1:])
        whole[touching + 1, 0] = np.ceil(exact[touching + 1, 0].round(6))
        whole[touching, 1] = whole[touching + 1, 0] - 1
        free = 0
        for (first, last), (_, start, end, score) in zip(whole.tolist(), bouts.rows(), strict=True):
            if last >= free:
                first = max(first, free)
                last = max(last, first + (end > start))
                free = last + 1
                yield first, last, score

    def video_from(self, folder: Path) -> str:
        """The video's path as seen from `folder`, which holds after both are moved together."""
        assert self.video
        return Path(os.path.relpath(self.video.absolute(), folder.absolute())).as_posix()
