"""Time the commands that read labs' files, on generated files.

    python benchmarks/readers.py gaze --rows 1000000
    python benchmarks/readers.py codes --recordings 1707 17070

Each command runs in a new process, so its figures include start-up. `gaze` stands beside a plain
`pandas.read_csv` of the same file, which is timed without its import.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

DYADSCOPE = str(Path(sys.executable).with_name("dyadscope"))
BEHAVIOURS = ["look_face", "look_object", "smile", "vocal"]
EVENTS, SECONDS = 300, 180

_PANDAS = """
import pandas, sys, time
started = time.perf_counter()
pandas.read_csv(sys.argv[1], sep="\\t")
print(time.perf_counter() - started, file=open(sys.argv[2], "w"))
"""


def measure(name: str, command: Sequence[object]) -> None:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed: {command}")
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{name:<44}{wall:7.2f} s{cpu:7.2f} CPU s{usage.ru_maxrss / 1024:7.0f} MB", flush=True)


def write_pro_lab(path: Path, rows: int, filled: int) -> None:
    """102 columns, as Pro Lab's full export has, of which `filled` hold other measures of each sample."""
    header = ["Recording timestamp [ms]", "Eyetracker timestamp [μs]", "Participant name", "Sensor"]
    header += ["Gaze point X [DACS px]", "Gaze point Y [DACS px]", "Validity left", "Validity right"]
    header += [f"Presented Media {part} [px]" for part in ("position X", "position Y", "width", "height")]
    header += [f"Measure {number}" for number in range(102 - len(header))]
    rng, tails = np.random.default_rng(0), []
    for _ in range(5000):
        point = (
            "\t\tInvalid\tInvalid"
            if rng.random() < 0.1
            else "{}\t{}\tValid\tValid".format(*rng.integers(1, 1080, 2))
        )
        measures = [f"{value:.4f}".replace(".", ",") for value in rng.random(filled)] + [""] * (90 - filled)
        tails.append("\t".join(["Eye Tracker", point, "240\t0\t1440\t1080", *measures]))
    with path.open("w", encoding="utf-8", newline="\r\n") as file:
        print(*header, sep="\t", file=file)
        for row in range(rows):
            person, sample = divmod(row, 100_000)
            clock = f"{round(sample / 0.3)}\t{5_000_000_000 + round(sample * 1e6 / 300)}"
            file.write(f"{clock}\t{person:03}\t{tails[row % len(tails)]}\n")


def write_lab(root: Path, recordings: int, tool: str) -> None:
    """One BORIS project, or an Observer export for each recording. Stated lengths stand in for videos."""
    rng, observations, sheet = np.random.default_rng(0), {}, ["recording,subject,codes,duration"]
    (root / "features").mkdir(parents=True)
    for number in range(recordings):
        name, edges = f"r{number}", 2 * EVENTS // len(BEHAVIOURS)
        marks = sorted(
            (time / 1000, label, ("State start", "State stop")[index % 2])
            for label in BEHAVIOURS
            for index, time in enumerate(np.sort(rng.choice(SECONDS * 1000, edges, replace=False)).tolist())
        )
        if tool == "BORIS":
            observations[name] = json.dumps(
                {"events": [[time, "child", label, "", ""] for time, label, _ in marks]}
            )
        else:
            lines = [f"{time};child;{label};{kind}\n" for time, label, kind in marks]
            (root / f"{name}.txt").write_text(
                "Time_Relative_sf;Subject;Behavior;Event_Type\n" + "".join(lines), "utf-16"
            )
        np.save(root / "features" / f"{name}.npy", np.zeros((SECONDS * 30 // 8, 2), np.float16))
        sheet.append(f"{name},child{number // 5},{'all.boris' if observations else f'{name}.txt'},{SECONDS}")
    if observations:
        ethogram = json.dumps({label: {"code": label, "type": "State event"} for label in BEHAVIOURS})
        entries = ",".join(f'"{name}": {entry}' for name, entry in observations.items())
        (root / "all.boris").write_text(f'{{"behaviors_conf": {ethogram}, "observations": {{{entries}}}}}')
    (root / "recordings.csv").write_text("\n".join(sheet))
    (root / "study.yaml").write_text(f"fps: 30\nfeat_stride: 8\nnum_frames: 8\nbehaviours: {BEHAVIOURS}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["gaze", "codes"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--recordings", type=int, nargs="+", default=[1707])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for filled in (2, 60) if options.what == "gaze" else ():
            write_pro_lab(path := folder / "export.tsv", options.rows, filled)
            print(f"{options.rows} rows, {path.stat().st_size / 1e6:.0f} MB")
            measure("  dyadscope gaze", [DYADSCOPE, "gaze", path])
            measure("  pandas.read_csv", [sys.executable, "-c", _PANDAS, path, folder / "seconds"])
            print(
                f"{'  pandas.read_csv, the call alone':<44}{float((folder / 'seconds').read_text()):7.2f} s"
            )
        for count in options.recordings if options.what == "codes" else ():
            for tool in ("BORIS", "Observer"):
                write_lab(root := folder / f"{tool}{count}", count, tool)
                for command in (["check", root], ["summary", root], ["score", root, root]):
                    measure(f"{command[0]}, {count} recordings, {tool}", [DYADSCOPE, *command])


if __name__ == "__main__":
    main()
