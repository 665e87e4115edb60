"""A model's bouts, ready for a coding tool."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dyadscope import __version__
from dyadscope.codes import stamps
from dyadscope.codes.observations import Code
from dyadscope.events import CANT_TELL, Events, cant_tell_label

CODER = "dyadscope"
NOTE = f"Pre-coded by a model, with {CODER} {__version__}. Check each event against the video."


@dataclass(frozen=True)
class CodingScheme:
    behaviours: Sequence[str]
    points: frozenset[str] = frozenset()
    exclusive_with: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # what each behaviour cannot overlap

    def codes(self, *recordings: "PreCodes") -> list[str]:
        """The behaviours, `cant_tell` for the coder to use, and single behaviours' own where they occur."""
        used = {label for item in recordings for label in item.bouts.labels.tolist()}
        own = [label for label in map(cant_tell_label, self.behaviours) if label in used]
        return list(dict.fromkeys([*self.behaviours, CANT_TELL, *own]))


@dataclass(frozen=True)
class PreCodes:
    name: str
    bouts: Events  # on the recording's clock, with the time that the model declined
    video: Path | None = None  # or the sound file, where that is the main one
    offset: float = 0.0  # seconds on the coder's clock at which the recording starts
    in_training: bool = False  # the model was trained on this person
    earliest_ms: int = 0  # the first time that the coding tool can hold
    further: Sequence[tuple[Path, float]] = ()  # other files, and their starts on the recording's clock

    @property
    def media(self) -> list[tuple[Path, float]]:
        """Each file once, the main one first, with its start on the coder's clock."""
        starts = {self.video: 0.0} | dict(self.further) if self.video else {}
        return [(path, self.offset + start) for path, start in starts.items()]

    @property
    def codes(self) -> list[Code]:
        """The bouts as a .csv holds them, on the coder's clock."""
        return [
            Code("", label, round(start + self.offset, 6), round(end + self.offset, 6), "", score=score)
            for label, start, end, score in self.bouts.in_time_order().rows()
        ]

    @property
    def digest(self) -> str:
        """The digest of the bouts in a .csv, which the summary beside it keeps."""
        return stamps.digest(self.codes)

    def stamp(self, tracks: Mapping[str, str], scheme: CodingScheme) -> stamps.Stamp:
        """The stamp for a coding tool's file. `tracks` gives each behaviour's track."""
        codes = [
            Code(track, label, start / 1000, (start if label in scheme.points else end) / 1000, "")
            for label, track in tracks.items()
            for start, end, _ in self.milliseconds(label)
        ]
        return stamps.Stamp(stamps.digest(codes), self.in_training, stamps.names_digest(scheme.behaviours))

    def milliseconds(self, label: str) -> Iterator[tuple[int, int, float]]:
        """Yield (start, end, confidence) on the coder's clock, from `earliest_ms` on, with no overlap."""
        bouts = self.bouts.labelled(label).in_time_order()
        exact = (bouts.spans + self.offset) * 1000
        whole = exact.round().astype(int)
        touching = np.flatnonzero((whole[1:, 0] == whole[:-1, 1]) & ~bouts.is_point[1:])
        whole[touching + 1, 0] = np.ceil(exact[touching + 1, 0].round(6))
        whole[touching, 1] = whole[touching + 1, 0] - 1
        free = self.earliest_ms
        for (first, last), (_, start, end, score) in zip(whole.tolist(), bouts.rows(), strict=True):
            if last >= free:
                first = max(first, free)
                last = max(last, first + (end > start))
                free = last + 1
                yield first, last, score


def summary_path(path: Path) -> Path:
    """The path of the summary beside a file of pre-codes."""
    return path.with_suffix(".summary.csv")
