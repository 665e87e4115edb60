"""Table 1 of the gaze paper, beside our default."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dyadscope.gaze.comparison import NETWORK
from dyadscope.gaze.loading import load_study
from dyadscope.metrics.participants import Verdicts
from experiments.sweeps.trials import Trial
from experiments.tables.writing import PaperTable, Spread
from experiments.validation import gaze_outcomes

_WITH_BASELINES = "rnn_128"  # the three RNNs share their windows, splits and vote, so one fits the baselines
_BASELINE_S = 0.4  # a rough allowance for each baseline on each split


def options_for(trial: Trial) -> list[str]:
    return [] if trial.values["preset"] == _WITH_BASELINES else ["--evaluation.baselines=[]"]


def parts(study: Path, cache: Path | None) -> int:
    return len(load_study(study, cache).cases)


def work(settings: Mapping[str, Any], cases: int) -> tuple[float, float]:
    """How many whole fits a trial makes, and the seconds that it spends on anything else."""
    evaluation = settings["evaluation"]
    fits = cases * evaluation["splits"] * (1 + evaluation["permutations"])
    cnn = 0.2 * ("cnn" in evaluation["baselines"])
    return fits * (1 + cnn), 3 + fits * _BASELINE_S * max(len(evaluation["baselines"]), 1)


def tables(trials: Sequence[Trial]) -> tuple[list[PaperTable], list[str]]:
    # By case and model, then by window: each split's scores.
    scores: dict[tuple[str, str], dict[float, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    near = set()
    for trial in trials:
        preset, window = trial.values["preset"], trial.values["data.window_s"]
        cases = trial.run.metrics["cases"]
        for (case, _), outcome in gaze_outcomes(trial.run):
            named = {preset: outcome["models"][NETWORK]}
            if preset == _WITH_BASELINES:
                named |= {name: tested for name, tested in outcome["models"].items() if name != NETWORK}
                named |= {f"{name} alone": tested for name, tested in outcome["confounds"].items()}
            comparison = f"{case} against {cases[case]['control']}"
            for model, tested in named.items():
                figures = Verdicts.of_splits(
                    [tested], outcome["labels"], subjects=outcome.get("subjects")
                ).scores
                scores[comparison, model][window].append({key: one.value for key, one in figures.items()})
            if preset == _WITH_BASELINES:
                constant = {"accuracy": figures["majority"].value, "auc": 0.5}
                scores[comparison, "one answer for all"][window].append(constant)
            near |= set(cases[case]["confounds_near_the_model"])

    windows = sorted({trial.values["data.window_s"] for trial in trials})
    splits = max(len(own) for by_window in scores.values() for own in by_window.values())
    presets = {trial.values["preset"] for trial in trials}
    keys = sorted(scores, key=lambda key: (key[0], key[1] not in presets))

    def table(name: str, figure: str, words: str) -> PaperTable:
        rows = {key: [Spread.of([one[figure] for one in scores[key][w]]) for w in windows] for key in keys}
        caption = (
            f"{words} by child, for each length of window. "
            f"Mean ± SD over {splits} splits, which share people. "
            "A row that ends in 'alone' uses that one fact and no window."
        )
        return PaperTable(name, caption, [f"{window:g} s" for window in windows], rows, "comparison", 2)

    notes = [f"Possible confounds, which alone do about as well as a network: {', '.join(sorted(near))}."]
    return [
        table("Table 1", "accuracy", "Accuracy"),
        table("Table 1, AUC", "auc", "AUC"),
    ], notes if near else []
