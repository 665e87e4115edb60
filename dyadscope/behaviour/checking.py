"""What `dyadscope check` says of a behaviour study."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dyadscope.behaviour.events import Events
from dyadscope.behaviour.loading import inspect_study
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.errors import Problems
from dyadscope.reports.blocks import SIMULATED, Cell, Table
from dyadscope.spans import lengths
from dyadscope.splits import ROLES


def check(root: Path, problems: Problems) -> list[str | Table]:
    study = inspect_study(root, problems)
    sides = {
        subset or "no subset": recordings
        for subset in (*ROLES, None)
        if (recordings := [item for item in study.recordings if item.subset == subset])
    }
    problems.notices += [
        f"Recording {item.name} has no coded time, so it is left out of training and scoring."
        for item in study.recordings
        if not item.is_coded
    ]
    problems.notices += missing_behaviours(study, sides)
    return [*([SIMULATED] if study.simulated else []), sides_table(sides), behaviours_table(study.recordings)]


def missing_behaviours(study: BehaviourStudy, sides: dict[str, list[Recording]]) -> list[str]:
    notices = []
    for side, recordings in sides.items():
        present = set(Events.join(item.coding.coded_events() for item in recordings).labels.tolist())
        if missing := [label for label in study.behaviours if label not in present]:
            effect = {
                "train": "The model cannot learn what it never sees.",
                "val": "Their thresholds keep the default.",
                "test": "Their AP and sensitivity are undefined.",
            }.get(side, "")
            notices.append(f"No event in {side} of: {', '.join(missing)}. {effect}".strip())
    return notices


def sides_table(sides: dict[str, list[Recording]]) -> Table:
    rows: list[list[Cell]] = [
        [
            side,
            len({item.subject for item in recordings}),
            len(recordings),
            sum(item.duration for item in recordings) / 60,
            sum(float(lengths(item.coded_spans).sum()) for item in recordings) / 60,
            sum(item.second_coding is not None for item in recordings),
        ]
        for side, recordings in sides.items()
    ]
    return Table("Recordings", ["side", "people", "recordings", "minutes", "coded", "double-coded"], rows, 1)


def behaviours_table(recordings: Sequence[Recording]) -> Table:
    events = Events.join(item.coding.coded_events() for item in recordings)
    rows: list[list[Cell]] = []
    for label in np.unique(events.labels).tolist():
        seconds = lengths(events.labelled(label).spans)
        rows.append([label, len(seconds), seconds.sum() / 60, *np.percentile(seconds, [5, 50, 95])])
    return Table(
        "Behaviours", ["behaviour", "events", "minutes", "5th centile s", "median s", "95th s"], rows, 2
    )
