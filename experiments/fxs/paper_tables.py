"""Table 1 of the gaze paper, beside our default. Implements `PaperTables`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from dyadscope.gaze.evaluation.comparison import NETWORK
from experiments.fxs.scores import confounds_alone, split_outcomes, split_scores
from experiments.paper_tables import GridRun, PaperTable, Spread

_WITH_BASELINES = "rnn_128"  # the three RNNs share their windows, splits and vote, so one fits the baselines


def options_for(point: Mapping[str, Any]) -> list[str]:
    return [] if point["preset"] == _WITH_BASELINES else ["--evaluation.baselines=[]"]


def tables(runs: Sequence[GridRun]) -> tuple[list[PaperTable], list[str]]:
    # By case and model, then by window: each split's scores.
    scores: dict[tuple[str, str], dict[float, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    near = set()
    for point, run in runs:
        preset, window, cases = point["preset"], point["data.window_s"], run.metrics["cases"]
        for (case, _), outcome in split_outcomes(run).items():
            models = {preset: split_scores(outcome, outcome["models"][NETWORK])}
            if preset == _WITH_BASELINES:
                others = outcome["models"] | confounds_alone(outcome)
                models |= {
                    name: split_scores(outcome, one) for name, one in others.items() if name != NETWORK
                }
                models["one answer for all"] = {"accuracy": models[preset]["majority"], "auc": 0.5}
            for model, one in models.items():
                scores[f"{case} against {cases[case]['control']}", model][window].append(one)
            near |= set(cases[case]["confounds_near_the_model"])

    windows = sorted({point["data.window_s"] for point, _ in runs})
    splits = max(len(own) for by_window in scores.values() for own in by_window.values())
    presets = {point["preset"] for point, _ in runs}
    keys = sorted(scores, key=lambda key: (key[0], key[1] not in presets))

    def table(name: str, metric: str, words: str) -> PaperTable:
        rows = {key: [Spread.of([one[metric] for one in scores[key][w]]) for w in windows] for key in keys}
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
