"""Every format of coding file. A new one is a module beside this, and an entry here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from dyadscope.codes import boris, cells, datavyu, elan, logs, tiers
from dyadscope.codes import event_tables as intervals
from dyadscope.codes.observations import Observation
from dyadscope.codes.precodes import CodingScheme, PreCodes
from dyadscope.io.tables import workbooks


@dataclass(frozen=True)
class Format:
    read: Callable[[Path], list[Observation]] | None = None  # None for a table, whose header gives its layout
    render: Callable[[Sequence[PreCodes], CodingScheme, Path], bytes] | None = None
    one_video: bool = False  # each recording needs a file of its own


FORMATS = {
    ".boris": Format(boris.read, boris.render),
    ".eaf": Format(elan.read, elan.render, one_video=True),
    ".opf": Format(datavyu.read, datavyu.render, one_video=True),
    ".csv": Format(render=intervals.render),
    **dict.fromkeys([".tsv", ".txt", *workbooks.SUFFIXES], Format()),
}
FROM_ZERO = (".eaf", ".opf")  # their tools have no negative times

# Layouts of tables, each with HEADERS, fits(table) and read(table, mapping). The first that fits reads it.
LAYOUTS = (cells, tiers, logs, intervals)
