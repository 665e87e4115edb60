"""A recording's rows as its first and second coding, each of which may be made in several passes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.lab.sheet import Row
from dyadscope.behaviour.lab.translation import Translation
from dyadscope.codes.observations import CodedBy, Observation
from dyadscope.errors import InputError, Problems, require
from dyadscope.spans import as_spans, merge


class Pass(NamedTuple):
    """A coded row. One with no `coding_pass` covers every behaviour."""

    row: Row
    observation: Observation
    offset: float
    translation: Translation

    @property
    def name(self) -> str:
        return self.row.texts["coding_pass"]


def by_coding(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """The rows of the first coding, and those of the second: each pass's first and second row."""
    first: list[Row] = []
    second: list[Row] = []
    for row in rows:
        rivals = [one for one in first if share_a_pass(one, row)]
        if any(share_a_pass(one, row) for one in second):
            raise InputError(
                f"it has {len(rows)} rows. Keep one, or two with a second coder, for each `coding_pass`."
            )
        require(
            all(one.texts["coder"] != row.texts["coder"] for one in rivals),
            f"{row.place} has the same name. Rename it, or give each row its coder, with the main coding "
            "first. If they are passes for different behaviours, give each its `coding_pass`.",
        )
        (second if rivals else first).append(row)
    return first, second


def share_a_pass(one: Row, other: Row) -> bool:
    return len({one.texts["coding_pass"], other.texts["coding_pass"]} - {""}) < 2


def pass_of_behaviours(passes: Iterable[Pass], problems: Problems) -> dict[str, str]:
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


def joined(
    passes: Sequence[Pass], behaviours: Iterable[str], pass_of: Mapping[str, str], duration: float
) -> Coding:
    """One coding. A behaviour whose pass is missing is not coded, and "can't tell" holds across passes."""
    whole = as_spans([0, duration])
    if not passes:
        return Coding(Events.of(), whole, duration)
    if not passes[0].name:
        return passes[0].translation.coding
    parts = [one.translation for one in passes]
    uncoded = {one.name: one.translation.uncoded for one in passes}
    ignored = {
        name: merge(
            np.vstack(
                [
                    uncoded.get(pass_of.get(name, ""), whole),
                    *(one.unclear.get(name, as_spans()) for one in parts),
                ]
            )
        )
        for name in behaviours
    }
    return replace(
        parts[0].coding,
        events=Events.join(one.coding.events for one in parts),
        ignore=merge(np.vstack([as_spans(), *ignored.values()])),
        ignore_by_label=ignored,
        coded_by=max((one.coding.coded_by for one in parts), key=list(CodedBy).index),
    )
