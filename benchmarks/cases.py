"""What is timed: each command as users call it, and the sizes of its input."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import inputs

SIZES = {"small": "small", "base": "1×", "more": "10× recordings", "longer": "10× length"}
Shape = tuple[int, float]  # recordings, and the seconds of each


class Input(NamedTuple):
    write: Callable[[Path, int, float], None] | None
    small: Shape
    base: Shape
    reduced: bool = False  # the base is less than the paper's, to fit two cores

    def shape(self, size: str) -> Shape:
        count, seconds = self.base
        larger = {"more": (10 * count, seconds), "longer": (count, 10 * seconds)}
        return {"small": self.small, "base": self.base, **larger}[size]


class Case(NamedTuple):
    """In `arguments`, {input} is the written folder, {out} a new one, and {before} the {out} of `after`."""

    name: str  # begins with the command
    input: Input
    arguments: str
    after: str | None = None

    @property
    def command(self) -> str:
        return self.name.split()[0]


# The papers have 349 videos of 3 minutes, and 70 interviews of 13.
FEATURES = Input(inputs.feature_study, (12, 30), (349, 180))
CODES = Input(inputs.coded_study, (12, 30), (349, 180))
GAZE = Input(inputs.gaze_study, (18, 60), (70, 780))
EXPORT = Input(inputs.tracker_export, (1, 60), (7, 780), reduced=True)
VIDEOS = Input(inputs.videos, (1, 2), (2, 5), reduced=True)
SOUND = Input(inputs.sound_study, (6, 10), (6, 60), reduced=True)
UNCODED = Input(inputs.half_coded_study, (12, 30), (70, 180), reduced=True)
FEW_FEATURES = Input(inputs.feature_study, (8, 15), (12, 30), reduced=True)

CASES = [
    Case("events (BORIS)", CODES, "{input}/other.boris"),
    Case("draft (Observer)", CODES, "{input}/files"),
    Case("check (Observer)", CODES, "{input}/study"),
    Case("summary (Observer)", CODES, "{input}/study"),
    Case(
        "score (two coders, with report)", CODES, "{input}/study {input}/other.boris --report {out}/page.html"
    ),
    Case("check (features)", FEATURES, "{input}"),
    Case("train-tal", FEATURES, "--data.study {input} --run_dir {out}"),
    Case("score (ranked detections)", FEATURES, "{input} {before}/predictions.json", "train-tal"),
    Case("predict (features to BORIS)", FEATURES, "{before} {input} --out {out}/bouts.boris", "train-tal"),
    Case("evaluate (features)", FEATURES, "{before} {input} --out {out}", "train-tal"),
    Case("compare (features)", FEATURES, "{before} {before}", "train-tal"),
    Case("report (features)", FEATURES, "{before}", "train-tal"),
    Case("export (features)", FEATURES, "{before} {out}/shared", "train-tal"),
    Case("train-tal (half coded)", UNCODED, "--data.study {input} --run_dir {out}"),
    Case(
        "review (a fifth, replayed)",
        UNCODED,
        "{input} --run {before} --replay {input}/codes.json --share 0.2 --out {out}",
        "train-tal (half coded)",
    ),
    Case("gaze (Pro Lab, 120 Hz)", EXPORT, "{input}/export.tsv"),
    Case("check (gaze)", GAZE, "{input}"),
    Case("describe", GAZE, "{input} --out {out}"),
    Case("train-fxs", GAZE, "--data.study {input} --run_dir {out}"),
    Case("predict (gaze)", GAZE, "{before} {input} --out {out}/people.csv", "train-fxs"),
    Case("extract (default, 720p)", VIDEOS, "{input}/*.mp4 --out {out}"),
    Case("train-tal (raw sound)", SOUND, "--data.study {input} --data.cache {out}/cache --run_dir {out}/run"),
    Case(
        "predict (raw sound)",
        SOUND,
        "{before}/run {input} --cache {out}/cache --out {out}/bouts.csv",
        "train-tal (raw sound)",
    ),
    Case("extract (RGB, 720p)", VIDEOS, "{input}/*.mp4 --streams rgb --out {out}"),
    Case(
        "sweep (tal, 4 short trials)",
        FEW_FEATURES,
        "tal --study {input} --out {out} --count 4 --trainer.max_epochs=1 --data.epoch_batches=10",
    ),
    Case("rank", FEW_FEATURES, "tal {before}", "sweep (tal, 4 short trials)"),
    Case("tables (tal, short)", FEW_FEATURES, "tal --short --study {input} --out {out}"),
    Case(
        "simulate (tal)",
        Input(None, (12, 30), (36, 180), reduced=True),
        "tal {out} --people {children} --seconds {seconds}",
    ),
    Case("simulate (fxs)", GAZE._replace(write=None), "fxs {out} --people {count} --seconds {seconds}"),
]

START_UP = [
    Case("events", CODES, "{input}/other.boris"),
    Case("gaze", EXPORT, "{input}/export.tsv"),
    Case("check (Observer)", CODES, "{input}/study"),
    Case("check (gaze)", GAZE, "{input}"),
    Case("score", CODES, "{input}/study {input}/other.boris"),
]
