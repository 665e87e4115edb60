"""Small gaze studies, and reading what a run writes."""

import csv

import numpy as np
import torch

from dyadscope.gaze.preprocessing.encoding import Encoded
from dyadscope.gaze.preprocessing.sequence import GazeSequence

# A run that takes a fraction of a second for each split.
QUICK = [
    "--trainer.accelerator=cpu",
    "--trainer.max_epochs=2",
    "--data.epoch_windows=256",
    "--data.window_s=3",
]


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [[header], *rows]), encoding="utf-8")


def write_looks(path, regions):
    write_rows(path, "time_s,region", [(step / 5, region) for step, region in enumerate(regions)])


def write_study(root, people, header="participant,group", settings="control: TD\n", seconds=20, points=False):
    """`people` are the rows of participants.csv. Cases look at the toy more, or jump further."""
    write_rows(root / "participants.csv", header, people)
    (root / "study.yaml").write_text(settings)
    for seed, (name, group, *_) in enumerate(people):
        rng, path = np.random.default_rng(seed), root / "gaze" / f"{name}.csv"
        if points:
            walk = rng.normal(0, 4 if group == "TD" else 8, (seconds * 50, 2)).cumsum(0).round(1)
            write_rows(path, "time_s,x,y", [(step / 50, *point) for step, point in enumerate(walk)])
        else:
            shares = [0.6, 0.2, 0.2] if group == "TD" else [0.2, 0.6, 0.2]
            write_looks(path, rng.choice(["face", "toy", "away"], seconds * 5, p=shares))
    return root


def two_groups(each=6):
    return [(f"{group.lower()}{number}", group) for group in ("TD", "ASD") for number in range(each)]


def looks(regions, names=("face", "toy")):
    regions = np.array(regions)
    return GazeSequence((regions == -1).astype(float), regions, names)


def noise(steps, channels=3, seed=0):
    values = np.random.default_rng(seed).standard_normal((steps, channels), dtype=np.float32)
    return Encoded(values, np.ones(steps, bool))


def weights_of(run, fit="case-0-split-0"):
    state = torch.load(run / "fits" / fit / "model.ckpt", weights_only=True)["state_dict"]
    return torch.cat([tensor.flatten() for tensor in state.values()])
