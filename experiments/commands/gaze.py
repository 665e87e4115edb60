"""Print a tracker export as CSV: participant,time_s,x,y.

Reads Tobii Studio 2 and 3, Tobii Pro Lab and plain CSV. Times are on the tracker's clock and
points in screen pixels. A lost sample has empty x and y.

Any other table needs its columns named, and the unit of time if the header does not state it:
  dyadscope gaze gaze.csv --columns "time=stamp,x=gaze x,y=gaze y" --unit ms
"""

from pathlib import Path

from dyadscope.errors import InputError
from dyadscope.gaze.trackers import plain, read_gaze
from dyadscope.io.tables import print_numbers
from experiments.arguments import command_parser
from experiments.table_options import add_table_options, column_map


def main(args: list[str]) -> None:
    parser = command_parser("gaze", __doc__)
    parser.add_argument("file", type=Path, help="the export: text or .xlsx")
    add_table_options(parser, plain.ROLES)
    options = parser.parse_args(args)
    blocks = []
    for samples in read_gaze(options.file, column_map(options)):
        if samples.x is None or samples.y is None:
            raise InputError(f"{options.file} holds regions and no points, so there is no x,y to print.")
        blocks.append((samples.participant or samples.sheet, [samples.time_s, samples.x, samples.y]))
    print_numbers(["participant", "time_s", "x", "y"], blocks)
