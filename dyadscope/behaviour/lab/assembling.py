"""Each recording's two codings, from the passes of the whole study, once it is known what was watched."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

from dyadscope.behaviour.events import Coding
from dyadscope.behaviour.lab import watched
from dyadscope.behaviour.lab.passes import Pass, joined, pass_of_behaviours
from dyadscope.behaviour.study import Recording
from dyadscope.codes.observations import CodedBy
from dyadscope.errors import Problems


class Parts(NamedTuple):
    """A recording with no coding yet, and the passes of its two coders."""

    recording: Recording
    first: list[Pass]
    second: list[Pass]


def assemble(
    study: Sequence[Parts], behaviours: Iterable[str], needs_second: bool, problems: Problems
) -> tuple[Recording, ...]:
    """A second coding of an unknown stretch is left out. That is an error if `needs_second`."""
    pass_of = pass_of_behaviours((one for parts in study for one in parts.first + parts.second), problems)
    rates = [len(one.observation.codes) / parts.recording.duration for parts in study for one in parts.first]
    assembler = _Assembler(list(behaviours), pass_of, median(rates or [0]))
    recordings = []
    for recording, first, second in study:
        problems.errors += assembler.doubts(first, second, recording.duration)
        doubts = list(assembler.doubts(second, first, recording.duration))
        if needs_second:
            problems.errors += doubts
        else:
            problems.notices += [f"{doubt} Until then this second coding is left out." for doubt in doubts]
        names = {one.name for one in first}
        lacking = [name for name in assembler.behaviours if pass_of.get(name) not in names]
        if names and "" not in names and lacking:
            problems.notices.append(
                f"Recording {recording.name} has no pass, and so no coding, for: {', '.join(lacking)}."
            )
        coding, other = (assembler.coding(passes, recording.duration) for passes in (first, second))
        recordings.append(
            replace(recording, coding=coding, second_coding=other if second and not doubts else None)
        )
    return tuple(recordings)


@dataclass(frozen=True)
class _Assembler:
    behaviours: list[str]
    pass_of: dict[str, str]
    usual_rate: float  # codes a second

    def coding(self, passes: list[Pass], duration: float) -> Coding:
        return joined(passes, self.behaviours, self.pass_of, duration)

    def doubts(self, passes: list[Pass], others: list[Pass], duration: float) -> Iterator[str]:
        """A request for the window of each pass that may cover only a part."""
        others = [one for one in others if one.observation.coded_by is not CodedBy.MODEL]
        for one in passes:
            if not one.translation.has_window and (doubt := self._doubt(one, others, duration)):
                request = watched.window_request(one.offset, round(one.offset + duration, 3))
                yield f"{one.row.place}, {one.observation.place}: {doubt} {request}"

    def _doubt(self, one: Pass, others: list[Pass], duration: float) -> str:
        if not one.observation.codes and self.usual_rate * duration >= watched.FEWEST_CODES:
            return "it has no code, unlike most recordings. If it is not coded yet, empty its `codes` cell."
        if one.translation.doubt or not others:
            return one.translation.doubt
        missed = watched.missed_stretch(self.coding([one], duration), self.coding(others, duration), duration)
        if not missed:
            return ""
        stretch = watched.in_words([watched.Silence(missed.start + one.offset, missed.end + one.offset)])
        return (
            f"it has no event {stretch}, where the other coder has several, so perhaps only a part was coded."
        )
