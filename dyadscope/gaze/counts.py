"""How many people some recordings are of, in words and in the table of groups."""

from collections.abc import Collection
from dataclasses import replace

from dyadscope.gaze.quality import by_group
from dyadscope.gaze.study import GazeStudy
from dyadscope.people import count_subjects
from dyadscope.reports.blocks import Table


def headcount(study: GazeStudy, names: Collection[str], noun: bool = False) -> str:
    """`4`, or `4 people` with `noun`. The recordings follow in brackets where they are more."""
    people = count_subjects(study.participants[name] for name in names)
    text = f"{people} {'person' if people == 1 else 'people'}" if noun else str(people)
    return text if people == len(names) else f"{text} ({len(names)} recordings)"


def groups_table(study: GazeStudy) -> Table:
    table, everyone = by_group(study), study.participants.values()
    rows = [
        [group, headcount(study, [one.name for one in everyone if one.group == group]), *figures]
        for group, _, *figures in table.rows
    ]
    return replace(table, rows=rows)
