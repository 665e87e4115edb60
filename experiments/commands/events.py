"""Print a coding file as CSV: observation,track,label,start_s,end_s.

Reads Observer XT (xlsx and text), BORIS (project, tabular and aggregated), ELAN (.eaf), Datavyu (.opf),
CSV and ActivityNet JSON. Times are seconds on the file's own clock, and a point ends where it starts. Sound
events are printed, and each bad row is reported on standard error. Where coders share an
observation, each one's name follows it: `p01 (coder A)`.

A table with other headers, or none, needs its columns named and its unit given:
  dyadscope events looks.csv --columns start=1,end=2,label=3 --unit ms
"""

import logging
from collections import Counter
from pathlib import Path

from dyadscope.behaviour.layouts.activitynet import read_observations
from dyadscope.codes.event_tables import ROLES
from dyadscope.codes.observations import Observation
from dyadscope.codes.reading import read_codes
from dyadscope.errors import require
from dyadscope.io.garbage_collection import collector_paused
from dyadscope.io.tables import print_csv
from experiments.arguments import command_parser
from experiments.table_options import add_table_options, column_map

log = logging.getLogger("dyadscope")


@collector_paused()
def main(args: list[str]) -> None:
    parser = command_parser("events", __doc__)
    parser.add_argument("file", type=Path, help="the coding file")
    add_table_options(parser, ROLES)
    options = parser.parse_args(args)
    is_json = options.file.suffix.lower() == ".json"
    observations = (
        read_observations(options.file) if is_json else read_codes(options.file, column_map(options))
    )
    faults = [fault for observation in observations for fault in observation.faults]
    for fault in faults:
        log.warning("left out: %s", fault.message)
    uses = Counter(observation.name for observation in observations)
    rows = [
        (name, code.track, code.label, round(code.start, 6), round(code.end, 6))
        for observation in observations
        for name in [_with_coder(observation) if uses[observation.name] > 1 else observation.name]
        for code in observation.codes
    ]
    require(rows or not faults, f"{options.file} has no valid event. Correct the rows above.")
    print_csv(["observation", "track", "label", "start_s", "end_s"], rows)


def _with_coder(observation: Observation) -> str:
    return f"{observation.name} (coder {observation.coder or 'not named'})".strip()
