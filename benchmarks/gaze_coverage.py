"""How often the gaze intervals hold the truth, on simulated studies, with the logistic baseline.

Studies are split, fitted and scored by the code of `train-fxs`, with its defaults. Without a signal the truth
is one half. With one it is the mean figure over all the studies, each tested on people it did not learn from.
"""

import argparse
from pathlib import Path

import numpy as np
import sklearn
from threadpoolctl import threadpool_limits

from datamodules.gaze import GazeData
from dyadscope.gaze.preprocessing.regions import REGIONS
from dyadscope.gaze.preprocessing.sequence import LOST, GazeSequence
from dyadscope.gaze.simulation import PAPER, draw_cohort
from dyadscope.gaze.study import Case, GazeStudy, Participant
from dyadscope.metrics.participants import Verdicts
from dyadscope.reports.blocks import Cell, ReportTable
from experiments.fxs.fit import fit_baseline, judge
from experiments.fxs.protocol import Evaluation, folds_of

METRIC_NAMES = ("accuracy", "sensitivity", "specificity", "auc")
# The case group's traits, as a multiple of the simulator's FXS-M; and the most visits of a child.
KINDS = {"null": (0, 1), "visits": (0, 4), "signal": (1.5, 1), "strong": (3, 1)}
SECONDS = 12  # a few windows of each recording, since the number of people is what matters


def simulated_study(kind: str, people: int, rng: np.random.Generator) -> GazeStudy:
    effect, most_visits = KINDS[kind]
    cohort = {"control": PAPER["DD"], "case": [effect * trait for trait in PAPER["FXS-M"]]}
    groups, recordings = draw_cohort(cohort, [people, people], SECONDS, rng, most_visits)
    participants = {}
    for child, (group, visits) in enumerate(zip(groups, recordings, strict=True)):
        for visit, looks in enumerate(visits):
            name, sequence = f"{child}-{visit}", GazeSequence((looks == LOST).astype(float), looks, REGIONS)
            participants[name] = Participant(name, group, sequence, subject=str(child))
    return GazeStudy(Path(kind), participants, (Case("case", "case", "control"),)).usable_for(["regions"])


def evaluate(kind: str, people: int, seed: int) -> Verdicts:
    study = simulated_study(kind, people, np.random.default_rng([seed, people, list(KINDS).index(kind)]))
    evaluation, tested = Evaluation(), []
    for fold in folds_of(study, evaluation, seed):
        data = GazeData.of_split(study, fold.case, fold.labels, fold.split, fold.number)
        tested.append(judge(data, *fit_baseline("logistic", data), evaluation)[1])
    return Verdicts.of_splits(tested, study.labels(study.cases[0]), study.families(), study.subjects())


def coverage(kind: str, people: int, seeds: range) -> dict[str, tuple[float, float, float]]:
    """For each figure: the truth, the share of intervals that hold it, and their mean width."""
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True), threadpool_limits(1):
        scores = [evaluate(kind, people, seed).scores for seed in seeds]
    found = {}
    for figure in METRIC_NAMES:
        value, low, high = np.array([one[figure] for one in scores]).T
        truth = value.mean() if KINDS[kind][0] else 0.5
        given = ~np.isnan(low)  # a study that tests too few people states no interval
        found[figure] = truth, ((low <= truth) & (truth <= high))[given].mean(), (high - low)[given].mean()
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--people", nargs="+", type=int, default=[10, 20, 40], help="in each group")
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=10_000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.studies)
    for kind in options.kinds:
        rows: list[list[Cell]] = []
        for people in options.people:
            found = coverage(kind, people, seeds)
            cells = [f"{100 * held:.1f} % ({width:.2f})" for _, held, width in found.values()]
            rows.append([people, found["accuracy"][0], *cells])
        caption = f"Simulated, {kind}: coverage (mean width) of 95 % intervals in {len(seeds)} studies."
        print(
            ReportTable(caption, ["people a group", "true accuracy", *METRIC_NAMES], rows, digits=2),
            flush=True,
        )


if __name__ == "__main__":
    main()
