"""The words of a behaviour report: a verdict and a methods paragraph, from the run's own facts."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dyadscope import __version__
from dyadscope.behaviour.events import POINT_S
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.metrics.intervals import DRAWS, MIN_PEOPLE, Estimate
from dyadscope.reports.blocks import Cell, Table, show

# Our reading of kappa. Landis and Koch call 0.8 almost perfect, and 0.6 substantial.
HIGH_KAPPA, FAIR_KAPPA = 0.8, 0.6
MARGIN = 0.05  # how far below a second coder's kappa still counts as level


def judge(agreement: Mapping[str, Any], label: str) -> str:
    """A verdict rests on the ends of the intervals, so a small study earns no strong claim."""
    row, pair = agreement["behaviours"][label], agreement.get("second_coder", {})
    kappa: Estimate = row["time_kappa"]
    if math.isnan(kappa.value) or not row["prevalence"].value > 0:
        return "not tested: no test event"
    if math.isnan(kappa.low):
        return "too few people to tell"
    if not kappa.low > 0:
        return "not shown to beat chance"
    gap: Estimate | None = pair and pair["time_kappa_gap"][label]
    if gap and not math.isnan(gap.low) and pair["other"][label]["time_kappa"].low > 0:
        if not gap.low > -MARGIN:
            return "below the second coder" if gap.high < 0 else "may be below the second coder"
        if pair["human"][label]["time_kappa"].value >= FAIR_KAPPA:  # matching a poor coder is no merit
            return "level with the second coder"
    if kappa.low >= HIGH_KAPPA:
        return "high agreement"
    return "fair agreement" if kappa.low >= FAIR_KAPPA else "needs a coder's correction"


def verdict(test: Mapping[str, Any]) -> tuple[str, Table]:
    agreement = test["agreement"]
    pair, verdicts = agreement.get("second_coder"), dict[str, list[str]]()
    rows: list[list[Cell]] = []
    for label, row in agreement["behaviours"].items():
        verdicts.setdefault(said := judge(agreement, label), []).append(label)
        beside = [pair[side][label]["time_kappa"] for side in ("other", "human")] if pair else []
        rows.append([label, said, row["time_kappa"], *beside, row["proportion"]["icc"], row["rate"]["icc"]])
    text = (
        f"The model was tested on {test['recordings']} recordings of {test['people']} people that it was not "
        "trained on. "
        + " ".join(f"{said.capitalize()}: {', '.join(labels)}." for said, labels in verdicts.items())
        + f" Its mean average precision is {show(test['mAP']['mean'], 2)}, "
        "where a detector that ignores the features "
        f"scores {show(test['blind']['mAP']['mean'].value, 2)}."
        + (
            ""
            if pair
            else " No test recording has a second coder, so how well two people agree here is not known."
        )
    )
    columns = [
        "behaviour",
        "verdict",
        "time kappa",
        *(["where double-coded", "second coder's there"] if pair else []),
        "ICC of proportions",
        "ICC of rates",
    ]
    caption = (
        "Agreement with the coder, with 95 % intervals over people. "
        "A verdict follows the interval's lower end: "
        + (
            f"level means under {MARGIN} below the second coder on the same spans."
            if pair
            else f"high from {HIGH_KAPPA}, and fair from {FAIR_KAPPA}."
        )
    )
    return text, Table(caption, columns, rows, 2)


def methods(
    study: BehaviourStudy,
    splits: Sequence[Mapping[str, list[Recording]]],
    test: Mapping[str, Any],
    epochs: Mapping[str, int],
    model: str,
) -> str:
    """`model` names the network, as in "a self-attention localizer (preset `default`, seed 0)"."""
    coded = [item for item in study.recordings if item.is_coded]
    minutes = sum(float(np.ptp(item.coded_spans, axis=1).sum()) for item in coded) / 60
    unit = "families" if any(item.family for item in coded) else "participants"
    features, agreement = coded[0].stored, test["agreement"]
    sizes = {role: len({item.person for item in items}) for role, items in splits[0].items()}
    design = (
        f"We used {len(splits)}-fold cross-validation, "
        f"so that each of the {test['people']} {unit} was tested once, "
        "with validation data held out of each fold's training data."
        if len(splits) > 1
        else f"We trained on {sizes['train']} {unit}, validated on {sizes['val']} "
        f"and tested on {sizes['test']} others."
    )
    points = sorted(
        {label for item in coded for label in item.coding.events[item.coding.events.is_point].labels}
    )
    length, refit = (
        _range([count for name, count in epochs.items() if name.endswith("-refit") == wanted])
        for wanted in (False, True)
    )
    sentences = [
        "These data are simulated." if study.simulated else "",
        f"The study held {len(coded)} coded recordings of {len({item.subject for item in coded})} "
        "participants "
        f"({minutes:.1f} codable minutes), coded for {', '.join(study.behaviours)}.",
        f"With dyadscope {__version__}, "
        f"we fitted {model} for {length} epochs, with {features.channels} "
        f"input channels at steps of {features.grid.step_s:.3f} s.",
        design,
        f"The weights that validated best were then trained for {refit} more epochs "
        "on training and validation data together."
        if refit
        else "",
        "Test data had no part in choosing weights or thresholds.",
        "Time that was not coded, or was marked as impossible to judge, "
        "was left out of training and scoring.",
        f"Point events ({', '.join(points)}) counted as bouts of {POINT_S:g} s in time-based figures."
        if points
        else "",
        f"We measured agreement with the coder for each behaviour by Cohen's kappa over pooled bins of "
        f"{agreement['bin_s']:g} s, by an event-based kappa in which onsets matched one to one within "
        f"{agreement['tolerance_s']:g} s, "
        "and by ICC(2,1) and Bland–Altman limits for each recording's rate and proportion of codable time.",
        f"A second coder coded {doubled['recordings']} of the test recordings, "
        "and was compared with the first on the "
        "same spans as the model."
        if (doubled := test.get("double_coded"))
        else "",
        "Ranked detections were scored by average precision at temporal IoU "
        f"{', '.join(key for key in test['mAP'] if key != 'mean')}.",
        f"Intervals are 95 % expanded percentile intervals from {DRAWS} resamples of {unit}, "
        f"and are not given for fewer than {MIN_PEOPLE}.",
    ]
    return " ".join(filter(None, sentences))


def _range(counts: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)}))) if counts else ""
