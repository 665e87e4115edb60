"""Train localizers on the given studies over several seeds, and print accuracy, CPU time and peak memory.

    python benchmarks/localization.py STUDY... [--seeds 3] [--variant "--preset paper"]...

Each figure is a mean over seeds. Times are of whole commands on one thread, start-up and report included.
"""

import argparse
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import DYADSCOPE, measure
from tabulate import tabulate


def trial(study: Path, variant: str, seed: int, run: Path) -> dict[str, float]:
    options = ["--data.study", study, "--run_dir", run, "--seed_everything", seed, *shlex.split(variant)]
    usage = measure([DYADSCOPE, "train-tal", *options])
    metrics = json.loads((run / "metrics.json").read_text())
    # Other tools take no account of uncoded time, so neither does the mAP that is set beside theirs.
    measure([DYADSCOPE, "score", study, run / "predictions.json", "--all-time", "--json"], run / "score.json")
    scored = json.loads((run / "score.json").read_text())
    kappas = [row["time_kappa"]["value"] for row in metrics["test"]["agreement"]["behaviours"].values()]
    amounts = metrics["test"]["bouts"].values()
    return {
        "val mAP": 100 * metrics["val"]["mAP"],
        "mAP": 100 * scored["mean_mAP"],
        "at 0.7": 100 * scored["mAP"]["0.7"],
        "mean kappa": np.nanmean(np.array(kappas, float)),
        "least kappa": np.nanmin(np.array(kappas, float)),
        **{
            f"|{kind} bias|": np.nanmean(
                abs(np.array([row[f"{kind}_bias"]["value"] for row in amounts], float))
            )
            for kind in ("count", "duration")
        },
        "CPU s": usage.cpu_s,
        "peak GB": usage.peak_mb / 1000,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("studies", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--variant", action="append", help="options of train-tal, as one quoted text")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    rows = []
    for study in options.studies:
        for variant in options.variant or [""]:
            with tempfile.TemporaryDirectory() as runs:
                trials = [trial(study, variant, seed, Path(runs, str(seed))) for seed in range(options.seeds)]
            means = {key: np.mean([one[key] for one in trials]) for key in trials[0]}
            by_seed = " ".join(f"{one['mAP']:.1f}" for one in trials)
            rows.append(
                {"study": study.name, "variant": variant or "default", **means, "mAP by seed": by_seed}
            )
            print(f"{study.name}, {variant or 'default'}: {by_seed}", file=sys.stderr)
    print(tabulate(rows, "keys", tablefmt="github", floatfmt=".4g"))


if __name__ == "__main__":
    main()
