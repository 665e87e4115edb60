"""Twenty one-epoch trials through `dyadscope sweep`, beside the same twenty as separate commands.

python benchmarks/sweeps.py tal|fxs [--ways ...] [--trials N] [--study DIR]
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import DYADSCOPE, measure

WAYS = ("separate", "sweep", "sweep-serial")
ONE_EPOCH = {
    "tal": ["--trainer.max_epochs=1", "--data.epoch_batches=10"],
    "fxs": ["--trainer.max_epochs=1", "--evaluation.splits=1"],
}


def run(*arguments: object) -> None:
    measure([DYADSCOPE, *arguments])


def trials(way: str, task: str, count: int, study: Path, folder: Path) -> None:
    rates = [number / 1000 for number in range(1, count + 1)]
    options = [f"--data.study={study}", *ONE_EPOCH[task]]
    if way == "separate":
        for rate in rates:
            run(f"train-{task}", *options, f"--model.lr={rate}", f"--run_dir={folder / str(rate)}")
        return
    file = folder.with_suffix(".yaml")
    command = ["dyadscope", f"train-{task}", "${args}"]
    file.write_text(
        json.dumps({"method": "grid", "command": command, "parameters": {"model.lr": {"values": rates}}})
    )
    run("sweep", file, "--out", folder, *options, *["--jobs=1"] * (way == "sweep-serial"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=ONE_EPOCH)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--study", type=Path, help="by default a small simulated one")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        study = options.study or Path(scratch) / "study"
        if not options.study:
            run("simulate", options.task, study, "--people=16", "--seconds=30")
        for way in options.ways:
            began = time.perf_counter()
            trials(way, options.task, options.trials, study, folder := Path(scratch) / way)
            seconds = time.perf_counter() - began
            print(
                f"{way:<13}{seconds:6.1f} s, {len(list(folder.glob('*/report.html')))} finished", flush=True
            )


if __name__ == "__main__":
    main()
