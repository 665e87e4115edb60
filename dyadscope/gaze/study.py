"""A gaze study: its participants, and the comparisons to make between them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dyadscope.gaze.preprocessing.encoding import Input, usable_steps
from dyadscope.gaze.preprocessing.sequence import GazeSequence
from dyadscope.io.spelling import label_key
from dyadscope.people import split_unit


@dataclass(frozen=True, eq=False)
class Participant:
    """One row of participants.csv: a recording of a child, who may have several."""

    name: str
    group: str
    sequence: GazeSequence
    covariates: dict[str, str] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)  # the covariates that are numbers
    subject: str = ""  # by default, the name
    family: str | None = None
    subset: str | None = None  # "train", "val" or "test", where the study says

    def __post_init__(self) -> None:
        object.__setattr__(self, "subject", self.subject or self.name)


def gaze_digests(people: Iterable[Participant]) -> dict[str, str]:
    """Digest each recording's gaze, to detect copies. One unbroken look could be anyone's, and has none."""
    return {one.name: one.sequence.digest() for one in people if one.sequence.varies}


def gaze_contents(people: Iterable[Participant]) -> dict[str, list[str]]:
    return {name: [digest] for name, digest in gaze_digests(people).items()}


@dataclass(frozen=True)
class Case:
    """One group against the controls."""

    name: str
    group: str
    control: str
    only: dict[str, str] = field(default_factory=dict)  # the covariates that its people must have
    all_controls: bool = False  # whether controls are exempt from `only`

    def admits(self, covariates: Mapping[str, str]) -> bool:
        return all(label_key(covariates.get(key, "")) == label_key(value) for key, value in self.only.items())

    def includes(self, person: Participant) -> bool:
        if person.group == self.control and self.all_controls:
            return True
        return person.group in (self.group, self.control) and self.admits(person.covariates)


@dataclass(frozen=True, eq=False)
class GazeStudy:
    root: Path
    participants: dict[str, Participant]
    cases: tuple[Case, ...]
    setup: dict[str, Any] = field(default_factory=dict)  # what study.yaml says of reading the files
    simulated: bool = False
    notices: tuple[str, ...] = ()
    shared_calibration: bool = False  # whether it has one calibration.csv for everyone

    @property
    def sequences(self) -> dict[str, GazeSequence]:
        return {name: person.sequence for name, person in self.participants.items()}

    @property
    def has_split(self) -> bool:
        return any(person.subset for person in self.participants.values())

    def labels(self, case: Case) -> dict[str, bool]:
        """The recordings of a comparison, and whether each is a case."""
        people = self.participants.values()
        return {person.name: person.group == case.group for person in people if case.includes(person)}

    def subjects(self) -> dict[str, str]:
        """The child of each recording."""
        return {name: person.subject for name, person in self.participants.items()}

    def families(self) -> dict[str, str]:
        """The group that each recording belongs to, which a split must not divide.

        Who must stay together on one side of a split. Family 3 and child 3 need not be related.
        """
        return {
            name: f"{'family' if one.family else 'person'} {split_unit(one)}"
            for name, one in self.participants.items()
        }

    def usable_for(self, inputs: Sequence[Input]) -> "GazeStudy":
        """Drop the participants who have no usable gaze in those inputs."""
        people = {
            name: one for name, one in self.participants.items() if usable_steps(one.sequence, inputs).any()
        }
        left_out = [
            f"{name} has no usable gaze, and is left out." for name in self.participants if name not in people
        ]
        return replace(self, participants=people, notices=(*self.notices, *left_out))

    def fingerprint(self) -> str:
        people = [
            (one.name, one.group, one.covariates, one.family or "", one.subset or "", one.sequence.digest())
            + ((one.subject,) if one.subject != one.name else ())
            for one in self.participants.values()
        ]
        return hashlib.sha256(repr((self.cases, people)).encode()).hexdigest()[:16]
