"""Train with default settings from raw recordings, and print kappa and the share of time that is declined.

    python benchmarks/raw_recordings.py STUDY... [--seeds 3] [--streams face_shape rgb] [--options "..."]

Each figure is a mean over seeds. --streams adds a row for each of those streams alone. Under `spoilt` is the
share declined of the first seed's test recordings once they are spoilt: blacked out, muted, or with their
ready-made features replaced by zeros, by noise of the same mean and spread, or by shuffled channels.
"""

import argparse
import csv
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from processes import DYADSCOPE, measure
from tabulate import tabulate

from dyadscope.behaviour.loading import load_inputs
from dyadscope.behaviour.study import Recording
from dyadscope.media.probe import opened

SPOILT_RECORDINGS = 4


def trial(study: Path, options: list[object], run: Path) -> dict[str, list[float]]:
    """Each behaviour's kappa and declined share."""
    measure([DYADSCOPE, "train-tal", "--data.study", study, "--run_dir", run, *options])
    test = json.loads((run / "metrics.json").read_text())["test"]
    return {
        label: [row["time_kappa"]["value"], test["declined"][label]["share"]["value"]]
        for label, row in test["agreement"]["behaviours"].items()
    }


def declined_if_spoilt(study: Path, run: Path, cache: Path) -> dict[str, dict[str, float]]:
    """By kind of damage, then by behaviour."""
    tested = json.loads((run / "predictions.json").read_text())["results"]
    recordings = [item for item in load_inputs(study).recordings if item.name in tested][:SPOILT_RECORDINGS]
    shares = {}
    for kind in {kind for item in recordings for kind in spoil(item, run / "spoilt")}:
        out = run / f"{kind}.csv"
        measure([DYADSCOPE, "predict", run, run / "spoilt" / kind, "--out", out, "--cache", cache])
        with out.with_suffix(".summary.csv").open() as file:
            rows = list(csv.DictReader(file))
        total = sum(item.duration for item in recordings)
        shares[kind] = {
            label: 1 - sum(float(row["codable_s"]) for row in rows if row["behaviour"] == label) / total
            for label in {row["behaviour"] for row in rows}
        }
    return shares


def spoil(item: Recording, folder: Path) -> Iterator[str]:
    """Write the recording's spoilt copies, each kind in a folder of its own, and yield the kinds."""
    if item.features:
        values, rng = item.features.read().astype(np.float32), np.random.default_rng(0)
        for kind, spoilt in {
            "zeros": np.zeros_like(values),
            "noise": rng.normal(values.mean(0), values.std(0), values.shape),
            "shuffled": values[:, rng.permutation(values.shape[1])],
        }.items():
            (folder / kind).mkdir(parents=True, exist_ok=True)
            np.save(folder / kind / f"{item.name}.npy", np.asarray(spoilt))
            yield kind
    elif item.main:
        for kind, blanked in {"black": "video", "muted": "audio"}.items():
            if blanked == "audio" or item.video:
                (folder / kind).mkdir(parents=True, exist_ok=True)
                blank(item.main.path, folder / kind / f"{item.name}.mkv", blanked)
                yield kind


def blank(source: Path, target: Path, kind: str) -> None:
    """Copy a file, with its "video" black or its "audio" silent."""
    import av

    with opened(source) as original, av.open(target, "w") as copy:
        streams = {}
        for stream in [*original.streams.video[:1], *original.streams.audio[:1]]:
            if stream.type != kind:
                streams[stream.index] = copy.add_stream_from_template(stream)
            elif kind == "video":
                streams[stream.index] = copy.add_stream("libx264", 25, width=320, height=240)
            else:
                streams[stream.index] = copy.add_stream("flac", 8000, layout="mono")
        for packet in original.demux():
            if packet.stream.index in streams and packet.stream.type != kind and packet.dts is not None:
                packet.stream = streams[packet.stream.index]
                copy.mux(packet)
        frames: list[Any]
        seconds = original.duration / 1e6
        for stream in (stream for stream in streams.values() if stream.type == kind):
            if kind == "video":
                black = np.zeros((240, 320, 3), np.uint8)
                frames = [av.VideoFrame.from_ndarray(black, "rgb24") for _ in range(round(25 * seconds))]
            else:
                silence = np.zeros((1, round(8000 * seconds)), np.int16)
                frames = [av.AudioFrame.from_ndarray(silence, "s16", "mono")]
                frames[0].sample_rate = 8000
            for number, frame in enumerate(frames):
                frame.pts = number
                copy.mux(stream.encode(frame))
            copy.mux(stream.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("studies", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--streams", nargs="+", default=[])
    parser.add_argument("--options", default="", help="further options of train-tal, as one quoted text")
    parser.add_argument("--cache", type=Path, help="keeps the features between calls")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    rows = []
    for study in options.studies:
        with tempfile.TemporaryDirectory() as folder:
            cache = options.cache or Path(folder, "cache")
            for stream in ["default", *options.streams]:
                given = ["--data.cache", cache, *shlex.split(options.options)]
                given += ["--extract.streams", stream] * (stream != "default")
                runs = [Path(folder, f"{stream}-{seed}") for seed in range(options.seeds)]
                trials = [trial(study, [*given, "--seed_everything", n], run) for n, run in enumerate(runs)]
                spoilt = declined_if_spoilt(study, runs[0], cache) if stream == "default" else {}
                for label in trials[0]:
                    kappas, declined = np.array([one[label] for one in trials], float).T
                    shares = [
                        f"{kind} {own[label]:.0%}" for kind, own in sorted(spoilt.items()) if label in own
                    ]
                    by_seed = " ".join(f"{kappa:.2f}" for kappa in kappas)
                    rows.append(
                        [
                            study.name,
                            stream,
                            label,
                            kappas.mean(),
                            by_seed,
                            declined.mean(),
                            ", ".join(shares),
                        ]
                    )
                    print(*rows[-1], file=sys.stderr)
    columns = ["study", "streams", "behaviour", "kappa", "by seed", "declined", "spoilt"]
    print(tabulate(rows, columns, tablefmt="github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
