"""Write a simulated study in the real formats.

Results on it show that the software works, and nothing about children.
"""

import shutil
from pathlib import Path

from dyadscope.errors import require
from experiments.arguments import command_parser
from experiments.task import task_named, tasks


def main(args: list[str]) -> None:
    parser = command_parser("simulate", __doc__)
    parser.add_argument("task", choices=tasks(), help="tal: coded behaviour; fxs: gaze")
    parser.add_argument("folder", type=Path, help="a new or empty folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--people", type=int, help="how many children or participants")
    parser.add_argument("--seconds", type=float, help="the typical length of a recording")
    parser.add_argument("--no-signal", action="store_true", help="make the data say nothing of the labels")
    options = parser.parse_args(args)
    folder = options.folder.resolve()
    require(not folder.exists() or not any(folder.iterdir()), f"{folder} is not empty. Name a new folder.")
    sizes = {key: value for key in ("people", "seconds") if (value := getattr(options, key)) is not None}
    require(
        options.seed >= 0 and min(sizes.values(), default=1) >= 1, "Give sizes from 1, and a seed from 0."
    )

    # Written aside, so that a study cut short is never taken as whole.
    partial = folder.with_name(f".partial-{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    task_named(options.task).simulate(partial, options.seed, not options.no_signal, **sizes)
    folder.mkdir(exist_ok=True)
    for path in sorted(partial.iterdir(), key=lambda path: (path.is_file(), path.suffix != ".yaml")):
        path.rename(folder / path.name)
    partial.rmdir()
    print(f"Simulated study: {options.folder}")
