"""Joining a recording's rows into its main and reliability codings, each of one or more passes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np

from dyadscope.behaviour.layouts.lab import watched
from dyadscope.behaviour.layouts.lab.sheet import Row
from dyadscope.behaviour.layouts.lab.translation import Translation
from dyadscope.behaviour.study import Recording
from dyadscope.codes.observations import Observation
from dyadscope.errors import InputError, Problems, require
from dyadscope.events import CodedBy, Coding, Events
from dyadscope.spans import as_spans, difference, merge

SEVERAL_ROWS = (
    "If they are two coders' work, give each row its coder, with the main coding first. If they are passes "
    "for different behaviours, give each its `coding_pass`. Remove the row of another person or an old "
    "version, and join parts in one file."
)


class Pass(NamedTuple):
    """A coded row. One with no `coding_pass` covers every behaviour."""

    row: Row
    observation: Observation
    offset: float
    translation: Translation

    @property
    def name(self) -> str:
        return self.row.coding_pass


class RecordingPasses(NamedTuple):
    """A recording with no coding yet, and the passes of its two coders."""

    recording: Recording
    first: list[Pass]
    second: list[Pass]


def by_coding(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Divide rows between the first and the second coding: each pass's first and second row."""
    first: list[Row] = []
    second: list[Row] = []
    for row in rows:
        same_pass = [one for one in first if share_a_pass(one, row)]
        if any(share_a_pass(one, row) for one in second):
            raise InputError(
                f"it has {len(rows)} rows. Keep one, or two with a second coder, for each `coding_pass`."
            )
        require(
            all(one.coder != row.coder for one in same_pass),
            f"{row.place} has the same name. Rename it if it is another recording. {SEVERAL_ROWS}",
        )
        (second if same_pass else first).append(row)
    return first, second


def share_a_pass(one: Row, other: Row) -> bool:
    return len({one.coding_pass, other.coding_pass} - {""}) < 2


def with_codings(
    study: Sequence[RecordingPasses], behaviours: Iterable[str], needs_second: bool, problems: Problems
) -> tuple[Recording, ...]:
    """Give each recording its codings.

    A second coding that may cover only a part is left out, which is an error if `needs_second`.
    """
    found = _pass_of_behaviours((one for item in study for one in item.first + item.second), problems)
    pass_of = {name: found.get(name, "") for name in behaviours}
    rates = [len(one.observation.codes) / item.recording.duration for item in study for one in item.first]
    usual_rate, recordings = median(rates or [0]), []
    for recording, first, second in study:
        problems.errors += _window_requests(first, second, pass_of, recording, usual_rate)
        requests = list(_window_requests(second, first, pass_of, recording, usual_rate))
        if needs_second:
            problems.errors += requests
        else:
            problems.notices += [f"{text} Until then this second coding is left out." for text in requests]
        names = {one.name for one in first}
        if (
            names
            and "" not in names
            and (lacking := [name for name in pass_of if pass_of[name] not in names])
        ):
            problems.notices.append(
                f"Recording {recording.name} has no pass, and so no coding, for: {', '.join(lacking)}."
            )
        other = _joined(second, pass_of, recording.duration) if second and not requests else None
        coding = _joined(first, pass_of, recording.duration)
        recordings.append(replace(recording, coding=coding, second_coding=other))
    return tuple(recordings)


def _window_requests(
    passes: list[Pass],
    others: list[Pass],
    pass_of: Mapping[str, str],
    recording: Recording,
    usual_rate: float,
) -> Iterator[str]:
    """Ask for the window of each pass that may cover only a part. `usual_rate` is in codes a second."""
    duration = recording.duration
    others = [one for one in others if one.observation.coded_by is not CodedBy.MODEL]
    for one in (one for one in passes if not one.translation.has_window):
        doubt = one.translation.doubt
        if not one.observation.codes and usual_rate * duration >= watched.FEWEST_CODES:
            doubt = "it has no code, unlike most recordings. If it is not coded yet, empty its `codes` cell."
        elif others and not doubt:
            ours, theirs = _joined([one], pass_of, duration), _joined(others, pass_of, duration)
            if gap := watched.missed_stretch(ours, theirs, duration):
                when = watched.in_words([watched.Silence(gap.start + one.offset, gap.end + one.offset)])
                doubt = (
                    f"it has no event {when}, where the other coder has several, "
                    "so perhaps only a part was coded."
                )
        if doubt:
            request = watched.window_request(one.offset, round(one.offset + duration, 3))
            yield f"{one.row.place}, recording {recording.name}, {one.observation.place}: {doubt} {request}"


def _pass_of_behaviours(passes: Iterable[Pass], problems: Problems) -> dict[str, str]:
    """For each behaviour, the pass that has codes of it anywhere in the study."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for one in passes:
        for behaviour in sorted(one.translation.behaviours) if one.name else ():
            found[behaviour].setdefault(one.name, one.row.place)
    for behaviour, places in found.items():
        if len(places) > 1:
            named = " and ".join(f"{name!r} ({place})" for name, place in places.items())
            problems.errors.append(
                f"The behaviour {behaviour!r} is coded in the passes {named}. Give those rows one "
                "`coding_pass`, or map each pass's codes to behaviours of their own."
            )
    return {behaviour: next(iter(places)) for behaviour, places in found.items()}


def _joined(passes: Sequence[Pass], pass_of: Mapping[str, str], duration: float) -> Coding:
    """Join passes. A behaviour whose pass is missing is uncoded, and "can't tell" holds across passes."""
    whole = as_spans([0, duration])
    if not passes:
        return Coding(Events.of(), whole, duration)
    if not passes[0].name:
        return passes[0].translation.coding
    parts = [one.translation for one in passes]
    uncoded = {one.name: one.translation.uncoded for one in passes}
    unasked = {(name, one.name) for one in passes for name in one.translation.unasked}
    ignored = {
        name: whole
        if (name, own) in unasked
        else merge(
            np.vstack([uncoded.get(own, whole), *(one.unclear.get(name, as_spans()) for one in parts)])
        )
        for name, own in pass_of.items()
    }
    unclear = {
        name: difference(np.vstack([one.coding.cant_tell(name) for one in parts]), uncoded.get(own, whole))
        for name, own in pass_of.items()
        if (name, own) not in unasked
    }
    return replace(
        parts[0].coding,
        events=Events.join(one.coding.events for one in parts),
        ignore=merge(np.vstack([as_spans(), *ignored.values()])),
        ignore_by_label=ignored,
        unclear=unclear,
        coded_by=max((one.coding.coded_by for one in parts), key=list(CodedBy).index),
    )
