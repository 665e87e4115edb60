"""Whom a gaze run's models were trained or validated on, and knowing those people again."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from dyadscope.gaze.study import GazeStudy, Participant, gaze_digests
from dyadscope.gaze.visits import child_in
from dyadscope.limits import TABLE_BYTES
from dyadscope.people import TrainedOn
from dyadscope.spelling import likeness
from dyadscope.splits import Split
from dyadscope.tables.writing import unguarded
from dyadscope.text import read_text


def trained_on(study: GazeStudy, splits: Iterable[Split]) -> TrainedOn:
    """With their other visits and their relatives in the study, who may later come as loose files."""
    families = study.families()
    used = {families[name] for split in splits for name in split.train + split.val}
    people = [one for name, one in study.participants.items() if families[name] in used]
    return TrainedOn.of(people, gaze_digests(people).values())


def read_trained_on(splits: Path, case: str) -> TrainedOn:
    """From a run's splits.csv, which has only the names of recordings."""
    rows = csv.DictReader(io.StringIO(read_text(splits, TABLE_BYTES), newline=""))
    names = frozenset(
        likeness(unguarded(row["participant"]))
        for row in rows
        if unguarded(row["case"]) == case and row["role"] != "test"
    )
    if not names:
        raise ValueError(f"{splits.name} has nobody for {case}")
    return TrainedOn(names, names)


def recognised(known: TrainedOn, people: Sequence[Participant]) -> set[str]:
    """The names of those that are known: by name, subject, family or gaze, or as `p01_visit4` is by `p01`."""
    children = {likeness(child_in(name)) for name in known.recordings} | known.subjects
    contents = {name: [digest] for name, digest in gaze_digests(people).items()}
    visits = {
        one.name for one in people if one.subject == one.name and likeness(child_in(one.name)) in children
    }
    return replace(known, recordings=known.recordings | set(map(likeness, visits))).among(people, contents)
