"""`dyadscope gaze`, timed whole, beside a plain `pandas.read_csv` of the same generated Pro Lab export."""

import argparse
import sys
import tempfile
from pathlib import Path

from inputs import tracker_export
from processes import DYADSCOPE, measure

_PEOPLE, _HERTZ = 10, 300
_PANDAS = """
import pandas, sys, time
started = time.perf_counter()
pandas.read_csv(sys.argv[1], sep="\\t")
print(f"{time.perf_counter() - started:.1f}", end="")
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    for filled in (2, 60):
        with tempfile.TemporaryDirectory() as scratch:
            tracker_export(folder := Path(scratch, "input"), _PEOPLE, rows / _PEOPLE / _HERTZ, _HERTZ, filled)
            path, printed = folder / "export.tsv", folder / "seconds"
            print(f"{rows} rows, {path.stat().st_size / 1e6:.0f} MB: wall s / CPU s / peak MB")
            print(f"  dyadscope gaze   {measure([DYADSCOPE, 'gaze', path])}")
            usage = measure([sys.executable, "-c", _PANDAS, path], printed)
            print(f"  pandas.read_csv  {usage}, of which the call took {printed.read_text()} s")


if __name__ == "__main__":
    main()
