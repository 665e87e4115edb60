"""Tiny behaviour studies in the ActivityNet layout, and ways to train on them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from videos import SOUND_RATE, write_sound

from experiments.cli import main

DYADSCOPE = Path(sys.executable).with_name("dyadscope")
QUICK = ["--trainer.max_epochs=2", "--data.epoch_batches=4", "--data.crop_steps=48", "--model.width=16"]
STEP_S = 0.25


def write_study(root, sides=(("train", 5), ("test", 3)), steps=120, channels=6, points=False):
    """`look` and `smile` each raise one channel. With `points`, `babble` raises a third."""
    rng, database = np.random.default_rng(0), {}
    (root / "features").mkdir(parents=True)
    for subset, count in sides:
        for _ in range(count):
            name, length = f"r{len(database)}", steps + 7 * len(database)
            features, annotations = rng.normal(0, 0.3, (length, channels)), []
            for channel, label in enumerate(["look", "smile", "babble"][: 3 if points else 2]):
                for start in range(int(rng.integers(2, 9)), length - 12, 20):
                    start += int(rng.integers(4))
                    end = start + (4 if label == "babble" else int(rng.integers(3, 9)))
                    features[start:end, channel] += 2
                    segment = [start + 2] * 2 if label == "babble" else [start, end]
                    annotations.append({"label": label, "segment": [step * STEP_S for step in segment]})
            np.save(root / "features" / f"{name}.npy", features.astype(np.float32))
            entry = {
                "duration": length * STEP_S,
                "fps": 32,
                "subject": f"child-{name}",
                "annotations": annotations,
            }
            database[name] = entry | ({"subset": subset} if subset else {})
    document = {"feat_stride": 8, "num_frames": 8, "database": database}
    (root / "annotations.json").write_text(json.dumps(document))
    return root


def edit(root, change):
    """Let `change` alter the study's database in place."""
    document = json.loads((root / "annotations.json").read_text())
    change(document["database"])
    (root / "annotations.json").write_text(json.dumps(document))


def quick_for(options):
    """QUICK, less what would have no effect beside `options`."""
    typed = " ".join(map(str, options))
    whole = "paper" in typed.replace("kind=paper", "") or "crop=false" in typed
    unused = ("--data.epoch_batches", "--data.crop_steps") * whole
    unused += ("--model.width",) * any(word in typed for word in ("paper", "backbone", "from_run"))
    return [option for option in QUICK if not option.startswith(unused)]


def arguments(study, run, *options):
    return ["train-tal", "--data.study", str(study), "--run_dir", str(run), *quick_for(options), *options]


def train(study, run, *options):
    assert main(arguments(study, run, *options)) == 0
    return run


def train_apart(study, run, *options, command=DYADSCOPE, **keywords):
    """In a process of its own, which several processes need."""
    done = subprocess.run(
        [command, *arguments(study, run, *options)], capture_output=True, text=True, timeout=300, **keywords
    )
    assert done.returncode == 0, done.stderr
    return done


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def weights(run):
    return {
        f"{path.parent.name}/{key}": value
        for path in sorted(run.glob("fits/*/model.ckpt"))
        for key, value in torch.load(path, weights_only=True, map_location="cpu")["state_dict"].items()
    }


def same_weights(one, other):
    first, second = weights(one), weights(other)
    assert first and first.keys() == second.keys()
    return all(torch.equal(first[key], second[key]) for key in first)


def rename_people(root, prefix):
    """Make the study one of other children: with other names, and slightly other features."""
    for path in list(root.glob("features/*.npy")):
        np.save(path.with_stem(prefix + path.stem), np.load(path) + np.float32(0.01))
        path.unlink()

    def rename(database):
        for name in list(database):
            database[prefix + name] = database.pop(name) | {"subject": f"child-{prefix}{name}"}

    edit(root, rename)
    return root


def beeps(seconds, seed):
    """Soft noise, with a tone about every second and a half. Gives the sound and the tones' spans."""
    rng = np.random.default_rng(seed)
    sound = rng.normal(0, 0.01, round(seconds * SOUND_RATE))
    starts = np.arange(0.3, seconds - 1.2, 1.5)
    starts = (starts + rng.uniform(0, 0.4, len(starts))).round(2)
    spans = np.column_stack([starts, starts + rng.uniform(0.4, 0.7, len(starts)).round(2)])
    for first, stop in (spans * SOUND_RATE).astype(int):
        sound[first:stop] += 0.2 * np.sin(np.arange(stop - first) * 2 * np.pi * 900 / SOUND_RATE)
    return sound, spans


def write_sound_study(root, sides=(("train", 5), ("test", 2)), seconds=12, muted=0, first_seed=0):
    """Recordings of `beeps`. The last `muted` of them have lost their sound."""
    subsets, database = [subset for subset, count in sides for _ in range(count)], {}
    for number, subset in enumerate(subsets):
        sound, spans = beeps(seconds, first_seed + number)
        write_sound(
            root / f"audio/r{first_seed + number}.flac", sound * (number < len(subsets) - muted), "flac", 8000
        )
        annotations = [{"label": "beep", "segment": span} for span in spans.tolist()]
        database[f"r{first_seed + number}"] = {
            "duration": seconds,
            "subset": subset,
            "annotations": annotations,
        }
    (root / "annotations.json").write_text(json.dumps({"database": database}))
    return root
