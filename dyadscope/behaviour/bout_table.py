"""Final bouts as a CSV table."""

from collections.abc import Mapping
from pathlib import Path

from dyadscope.behaviour.events import Events
from dyadscope.tables import write_csv

COLUMNS = ["recording", "label", "start_s", "end_s", "score"]


def write_bouts(path: Path, bouts: Mapping[str, Events]) -> None:
    write_csv(path, COLUMNS, [(name, *row) for name, events in bouts.items() for row in events.rows()])
