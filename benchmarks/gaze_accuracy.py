"""Accuracy of `train-fxs` over several seeds: on given studies, or on simulated cohorts beside the best rule.

Options that are not listed here go to `train-fxs`.
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from dyadscope.gaze import simulation
from dyadscope.gaze.evaluation.statistics import transition_counts
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.preprocessing.regions import REGIONS
from dyadscope.io.tables import write_csv
from dyadscope.io.text import read_json
from dyadscope.reports.blocks import Cell, ReportTable
from experiments.commands import train_fxs

COHORTS = {
    "FXS-F": {group: simulation.PAPER[group] for group in ("DD", "FXS-F")},
    "FXS-M": {group: simulation.PAPER[group] for group in ("DD", "FXS-M")},
    "order only": simulation.ORDER_ONLY,
}
TESTED = 400  # of each group


def run(study: Path, seed: int, options: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        own = [f"--data.study={study}", f"--run_dir={folder}", f"--seed_everything={seed}"]
        train_fxs.main([*own, "--trainer.enable_progress_bar=false", *options])
        return read_json(Path(folder) / "metrics.json")["cases"]


def spread(values: list[float]) -> str:
    return f"{np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def on_study(study: Path, seeds: range, options: list[str]) -> ReportTable:
    start = time.perf_counter()
    runs = [run(study, seed, options) for seed in seeds]
    rows: list[list[Cell]] = []
    for case, first in runs[0].items():
        for kind in ("models", "confounds"):
            for name in first[kind]:
                figures = [
                    [one[case][kind][name][key]["value"] for one in runs]
                    for key in ("accuracy", "auc", "brier")
                ]
                flagged = sum(name in one[case]["confounds_near_the_model"] for one in runs)
                rows.append([case, name, *map(spread, figures), flagged if kind == "confounds" else None])
    each = (time.perf_counter() - start) / len(seeds)
    caption = f"{study.name}: mean and range over {len(seeds)} seeds; {each:.0f} s a run."
    return ReportTable(caption, ["case", "model", "accuracy", "AUC", "Brier", "times flagged"], rows)


def on_cohort(name: str, trained: int, seed: int, options: list[str]) -> list[float]:
    """The accuracy of the best rule, the network and logistic regression, on the same test people."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        simulation.write_cohort(root, COHORTS[name], [trained + TESTED] * 2, 780, seed)
        people = sorted(load_study(root).participants.values(), key=lambda person: person.group)
        tested = [person for index, person in enumerate(people) if index % (trained + TESTED) < TESTED]
        rows = [(person.name, person.group, "test" if person in tested else "train") for person in people]
        write_csv(root / "participants.csv", ["participant", "group", "split"], rows)
        ((case, metrics),) = run(root, seed, ["--data.vote_stride=10", *options]).items()
    moves = np.array([transition_counts(one.sequence.regions_among(REGIONS), len(REGIONS)) for one in tested])
    best = (simulation.best_log_odds(moves, *COHORTS[name].values()) > 0) == [
        one.group == case for one in tested
    ]
    return [best.mean(), *(metrics["models"][model]["accuracy"]["value"] for model in ("rnn", "logistic"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("studies", type=Path, nargs="*")
    parser.add_argument("--cohorts", nargs="+", choices=COHORTS, default=[])
    parser.add_argument("--trained", type=int, default=250, help="a cohort's training side, for each group")
    parser.add_argument("--seeds", type=int, default=3)
    known, options = parser.parse_known_args()
    seeds = range(known.seeds)
    for study in known.studies:
        print(on_study(study, seeds, options), flush=True)
    rows: list[list[Cell]] = []
    for name in known.cohorts:
        best, network, logistic = np.array(
            [on_cohort(name, known.trained, seed, options) for seed in seeds]
        ).T
        rows.append([name, best.mean(), network.mean(), spread(list(best - network)), logistic.mean()])
    if rows:
        caption = (
            f"Simulated cohorts: accuracy with {known.trained} people of each group on the training side."
        )
        print(ReportTable(caption, ["cohort", "best rule", "network", "gap", "logistic"], rows))


if __name__ == "__main__":
    main()
