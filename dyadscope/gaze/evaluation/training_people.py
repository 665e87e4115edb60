"""Whom a gaze run's models were trained or validated on, and knowing those people again."""

from collections.abc import Iterable
from pathlib import Path

from dyadscope.errors import require
from dyadscope.gaze.study import GazeStudy, gaze_contents
from dyadscope.io.tables import read_table
from dyadscope.people import TrainedOn
from dyadscope.splits import Split


def trained_on(study: GazeStudy, splits: Iterable[Split]) -> TrainedOn:
    """Record the people whom the splits train or validate on.

    With their other visits and their relatives in the study, who may later come as loose files.
    """
    families = study.families()
    used = {families[name] for split in splits for name in split.train + split.val}
    people = [one for name, one in study.participants.items() if families[name] in used]
    return TrainedOn.of(people, gaze_contents(people), study.simulated)


def read_trained_on(splits: Path, case: str) -> TrainedOn:
    """Read a run's training people from its splits.csv, which names only recordings."""
    table = read_table(splits, ["case", "participant", "role"])
    rows = zip(*map(table.texts, ("case", "participant", "role")), strict=True)
    names = [name for own, name, role in rows if own == case and role != "test"]
    require(names, f"{splits} has nobody for {case}. Copy the run folder again.")
    return TrainedOn.of_names(names)
