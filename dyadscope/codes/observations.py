"""What a coding file holds, on the file's own clock and in the lab's own words."""

from dataclasses import dataclass, field
from os.path import commonprefix
from pathlib import PurePath
from typing import NamedTuple

from dyadscope.events import CodedBy
from dyadscope.io.spelling import composed


class Kind(NamedTuple):
    """What an event is, apart from its time."""

    track: str
    label: str
    category: str = ""
    modifiers: tuple[str, ...] = ()


class Code(NamedTuple):
    """One coded event. A point ends where it starts."""

    track: str  # the subject (Observer, BORIS), tier (ELAN) or column (Datavyu); empty for none
    label: str
    start: float
    end: float
    at: str  # where it is in the file, such as "row 12"
    category: str = ""
    modifiers: tuple[str, ...] = ()
    score: float = 1.0
    unfinished: bool = False  # a Datavyu cell whose offset was never set, which reads as a point
    from_model: bool = False  # its score is a model's confidence

    @property
    def kind(self) -> Kind:
        return Kind(self.track, self.label, self.category, self.modifiers)

    def scored(self, confidence: float | None) -> "Code":
        """This event with a model's confidence, if there is one."""
        is_known = confidence is not None and confidence >= 0
        return self._replace(score=confidence or 0.0, from_model=True) if is_known else self


class Fault(NamedTuple):
    """An invalid event. Its kind decides whether that matters to a study."""

    kind: Kind
    message: str


class Media(NamedTuple):
    path: str  # as the coder's machine knew it
    offset: float = 0.0  # seconds on the coder's clock at which it starts
    duration: float | None = None
    joined: bool = False  # it shares the clock with files played before or after it

    @property
    def name(self) -> str:
        return composed(self.path.replace("\\", "/").rpartition("/")[2])

    @property
    def stem(self) -> str:
        return self.name.rpartition(".")[0] or self.name

    def likeness(self, file: PurePath) -> int:
        """0 for a file of another stem, 1 for that stem, and more for each further part of the path."""
        own, other = (
            composed(path).casefold().replace("\\", "/").split("/") for path in (self.path, str(file))
        )
        if self.stem.casefold() != composed(file.stem).casefold():
            return 0
        return 1 + len(commonprefix([own[::-1], other[::-1]]))  # noqa: RUF071 (of lists)


@dataclass
class Observation:
    source: str  # the file, with the sheet if there are several
    name: str = ""  # empty in a format that holds just one
    codes: list[Code] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    window: tuple[float, float] | None = None  # the stretch that was coded, where the file says
    exclusions: set[frozenset[str]] = field(default_factory=set)  # pairs of labels, where the file says
    by_model: bool = False  # written by `predict`, and perhaps corrected since
    corrected: bool = False  # pre-codes whose events a person has changed
    reviewed: bool = False  # pre-codes of which a person checked some spans, in `review`
    in_training: bool = False  # pre-codes of someone whom the model was trained on
    stamp: str = ""  # the mark that pre-codes were written with, where it has survived
    offset: float | None = None  # of pre-codes that link no video: the one that they were written with
    from_zero: bool = False  # pre-codes in a tool that cannot hold a time before 0
    listed: bool = False  # its file lists every recording that the model searched, even those with no bout
    subject: str = ""  # the child, where a table has a column for it
    coder: str = ""  # where a table has a column for it. Observations of one name then differ in this.
    title: str = ""  # in a format that holds one observation: what the file calls its recording

    @property
    def place(self) -> str:
        place = f"{self.source}, observation {self.name}" if self.name else self.source
        return f"{place}, coder {self.coder}" if self.coder else place

    @property
    def coded_by(self) -> CodedBy:
        return (CodedBy.CORRECTED if self.corrected else CodedBy.MODEL) if self.by_model else CodedBy.PERSON

    def linked(self, file: PurePath | None) -> Media | None:
        """The link to that file, or else the only one, as the file may have been renamed since."""
        best = max(self.media, key=lambda media: media.likeness(file) if file else 0, default=None)
        return best if len(self.media) == 1 or (best and file and best.likeness(file)) else None

    def add(self, code: Code) -> None:
        """Add an event, or record it as invalid if it ends before it starts."""
        if code.end >= code.start:
            self.codes.append(code)
        else:
            reason = f"is reversed: it ends at {code.end:.3f} s, before its start at {code.start:.3f} s"
            self.refuse(code, f"{reason}. Correct the times.")

    def refuse(self, code: Code, reason: str) -> None:
        """Record an event as invalid."""
        self.faults.append(Fault(code.kind, self.message(code, reason)))

    def message(self, code: Code, reason: str) -> str:
        return f"{self.place}, {code.at}: {describe(code.track, code.label)} {reason}"


def describe(track: str, label: str) -> str:
    return f"{label[:80]!r} of {track!r}" if track else repr(label[:80])
