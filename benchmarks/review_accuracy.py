"""Replay a study's second coder on shares of its test time, and print mean kappa with the first coder.

    python benchmarks/review_accuracy.py STUDY [--seeds 3] [--shares 0 0.2]

STUDY is in the ActivityNet layout, with features, a `test` subset and annotations_coder2.json.
`review` gets a copy in which the test recordings are uncoded.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import DYADSCOPE, measure
from tabulate import tabulate


def without_test_codes(study: Path, copy: Path) -> Path:
    document = json.loads((study / "annotations.json").read_text())
    for entry in document["database"].values():
        if entry.get("subset") == "test":
            del entry["annotations"]
            entry.pop("ignore", None)
    copy.mkdir()
    (copy / "annotations.json").write_text(json.dumps(document))
    (copy / "features").symlink_to((study / "features").resolve())
    return copy


def mean_kappa(study: Path, codes: Path, scratch: Path) -> float:
    measure([DYADSCOPE, "score", study, codes, "--subset", "test", "--json"], scratch / "score.json")
    return float(np.mean([*json.loads((scratch / "score.json").read_text())["kappa"].values()]))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--shares", type=float, nargs="+", default=[0, 0.2])
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    study, second = options.study, options.study / "annotations_coder2.json"
    kappas = np.zeros((options.seeds, len(options.shares)))
    with tempfile.TemporaryDirectory() as folder:
        uncoded = without_test_codes(study, (scratch := Path(folder)) / "study")
        for seed in range(options.seeds):
            run = scratch / f"run{seed}"
            measure(
                [DYADSCOPE, "train-tal", "--data.study", study, "--run_dir", run, "--seed_everything", seed]
            )
            for column, share in enumerate(options.shares):
                out = scratch / f"review{seed}-{share}"
                replay = ["--replay", second, "--share", share, "--out", out]
                usage = measure([DYADSCOPE, "review", uncoded, "--run", run, *replay])
                kappas[seed, column] = mean_kappa(study, out / "bouts.csv", scratch)
                print(f"Seed {seed}, share {share}: {kappas[seed, column]:.4f}, {usage}", file=sys.stderr)
        alone = mean_kappa(study, second, scratch)
    rows = [*([f"seed {seed}", *row] for seed, row in enumerate(kappas)), ["mean", *kappas.mean(axis=0)]]
    print(tabulate(rows, ["share reviewed", *map(str, options.shares)], tablefmt="github", floatfmt=".3f"))
    print(f"\nThe second coder alone: {alone:.3f}")


if __name__ == "__main__":
    main()
