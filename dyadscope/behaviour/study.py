"""The one type that every kind of behaviour study loads into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dyadscope.events import CodedBy, Coding
from dyadscope.features.stored import Features
from dyadscope.media.source import MAIN_VIDEO, Source, main_name
from dyadscope.people import split_unit
from dyadscope.spans import complement, merge

if TYPE_CHECKING:
    from dyadscope.features.signature import Signature


class Needs(Flag):
    """What a command needs of a study. Faults in the rest do not stop it."""

    CODES = auto()
    INPUTS = auto()  # videos or features
    OFFSETS = auto()  # where each recording starts on its coder's clock, which CODES also gives
    BOTH = CODES | INPUTS


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    subject: str
    duration: float
    coding: Coding
    second_coding: Coding | None = None
    subset: str | None = None  # "train", "val" or "test", where the study says
    family: str | None = None
    covariates: dict[str, str] = field(default_factory=dict)
    features: Features | None = None  # None until they are extracted from the video
    sources: dict[str, Source] = field(default_factory=dict)  # by name, the main one first
    offset: float = 0.0  # seconds on the coder's clock at which the recording starts

    @property
    def main(self) -> Source | None:
        """The source that sets the clock: the main video, or the sound where there is none."""
        return self.sources.get(main_name(self.sources))

    @property
    def video(self) -> Path | None:
        """The main video's path."""
        return self.sources[MAIN_VIDEO].path if MAIN_VIDEO in self.sources else None

    @property
    def precoded(self) -> bool:
        """Whether its coding began as a model's pre-codes."""
        return self.coding.coded_by is not CodedBy.PERSON

    @property
    def person(self) -> str:
        """The subject or family that a split must not divide."""
        return split_unit(self)

    def codable(self, label: str) -> np.ndarray:
        """The spans in which one behaviour was coded."""
        return complement(self.coding.ignored(label), 0, self.duration)

    @property
    def coded_spans(self) -> np.ndarray:
        """The spans in which any behaviour was coded."""
        if labels := self.coding.ignore_by_label:
            return merge(np.concatenate([self.codable(label) for label in labels]))
        return complement(self.coding.ignore, 0, self.duration)

    @property
    def is_coded(self) -> bool:
        return len(self.coded_spans) > 0

    @property
    def stored(self) -> Features:
        """The features, for code that runs after extraction."""
        assert self.features, f"{self.name} has no features yet"
        return self.features


@dataclass(frozen=True, eq=False)
class BehaviourStudy:
    root: Path
    recordings: tuple[Recording, ...]
    points: frozenset[str] = frozenset()  # behaviours that have a time and no length
    exclusive: tuple[tuple[str, ...], ...] = ()  # groups whose behaviours never overlap
    simulated: bool = False
    notices: tuple[str, ...] = ()
    made_with: "Signature | None" = None  # how its features were made, if known
    face: str | None = None  # which face is the child's, if study.yaml says

    @cached_property
    def behaviours(self) -> list[str]:
        return sorted({label for item in self.recordings for label in item.coding.events.labels.tolist()})


def coded_behaviours(recordings: Iterable[Recording]) -> list[str]:
    """The sorted labels that have an event in coded time."""
    return sorted({label for item in recordings for label in item.coding.coded_events().labels.tolist()})
