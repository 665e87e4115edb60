"""The report of a gaze run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dyadscope.gaze.comparison import NETWORK, Comparison
from dyadscope.gaze.counts import groups_table
from dyadscope.gaze.quality import quality_notices
from dyadscope.gaze.sequence import RATE_HZ
from dyadscope.gaze.study import GazeStudy
from dyadscope.reports.blocks import INTERVALS, SIMULATED, Cell, Picture, Section, Table, show
from dyadscope.reports.plotting import COLOURS, MAX_MARKS, picture, short, training_curves

_CHANCE: dict[str, Any] = {"color": "0.6", "linestyle": ":", "linewidth": 1}
_MOST_BARS = 30
_FEW = 10  # people tested in a group
_HEADINGS = {
    "accuracy": "accuracy",
    "auc": "AUC",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
}


def warnings(study: GazeStudy, comparisons: Sequence[Comparison]) -> list[str]:
    """What a reader must know before any figure."""
    texts = []
    for comparison in comparisons:
        case, auc = comparison.case, comparison.network["auc"]
        for name in comparison.near_confounds:
            alone = comparison.confounds[name].scores["auc"].value
            texts.append(
                f"Possible confound: {name} alone tells {case.name} from {case.control} "
                f"{'at least' if alone >= auc.value else 'nearly'} as well as the network does "
                f"(AUC {alone:.2f} against {auc.value:.2f}). The network's result may reflect that "
                "difference between the groups, and not how they look."
            )
        if auc.low <= 0.5:
            texts.append(
                f"These data do not show that the network tells {case.name} from {case.control} "
                f"better than chance: its AUC is {show(auc, 2)}."
            )
        tested = [comparison.labels[person] for person in set(comparison.models[NETWORK].person)]
        if np.isnan(auc.low) or min(sum(tested), len(tested) - sum(tested)) < _FEW:
            texts.append(
                f"Few people were tested: {sum(tested)} of {case.name} and {len(tested) - sum(tested)} of "
                f"{case.control}. With so few, a high score may be luck."
            )
    return texts + [SIMULATED] * study.simulated


def tables(comparison: Comparison) -> list[Table]:
    case, cases = comparison.case, sum(comparison.labels.values())
    rows: list[list[Cell]] = [
        [name, *(verdicts.scores[key] for key in _HEADINGS)] for name, verdicts in comparison.models.items()
    ]
    rows += [
        [f"{name} alone", *(verdicts.scores[key] for key in _HEADINGS)]
        for name, verdicts in comparison.confounds.items()
    ]
    rows.append(["one answer for all", comparison.network["majority"].value, 0.5, None, None, None])
    splits = "one split" if comparison.splits == 1 else f"{comparison.splits} splits"
    caption = (
        f"{case.name} ({cases} people) against {case.control} ({len(comparison.labels) - cases}): "
        f"test people of {splits}. {INTERVALS}"
    )
    found = [Table(caption, ["model", *_HEADINGS.values()], rows, digits=2)]
    if comparison.shuffled:
        rows = [
            [
                _HEADINGS[key],
                comparison.network[key].value,
                float(np.mean([verdicts.scores[key].value for verdicts in comparison.shuffled])),
                comparison.p_value(key),
            ]
            for key in ("accuracy", "auc")
        ]
        caption = f"{case.name}: the network, trained again on {len(comparison.shuffled)} shuffles of labels."
        found.append(Table(caption, ["figure", "true labels", "mean of shuffles", "p"], rows))
    return found


def sections(
    study: GazeStudy,
    comparisons: Sequence[Comparison],
    histories: Mapping[str, Sequence[Mapping[str, float]]],
) -> list[Section]:
    results = [
        Section(
            f"{one.case.name} against {one.case.control}",
            [*tables(one), _curves(one), _people(one), _attention(one)],
        )
        for one in comparisons
    ]
    return [
        *results,
        Section("Data", [groups_table(study), *study.notices, *quality_notices(study)]),
        Section("Training", [training_curves(histories, ["train/loss", "val/loss", "val/auc"])]),
        Section(
            "Reading this report",
            [
                f"“{NETWORK}” is the GRU with attention. The case group is positive. No person is on two "
                "sides of a split, but people recur across splits, so the intervals resample people, not "
                "tests. They do not cover the chance of another training sample.",
                "AUC ranks a case only against controls of the same split. Probabilities are calibrated on "
                "validation people, for two groups of equal size. They are not a child's risk.",
                "A row that ends in “alone” is a logistic regression on that one fact, on the same splits.",
            ],
        ),
    ]


def _curves(comparison: Comparison) -> Picture:
    def draw(figure: Figure) -> None:
        roc, calibration, seconds = figure.subplots(1, 3)
        for name, verdicts in comparison.models.items():
            style = {"linewidth": 2, "zorder": 3} if name == NETWORK else {"linewidth": 0.9}
            roc.plot(*verdicts.roc(), label=name, **style)
        for name in comparison.near_confounds[:2]:
            roc.plot(*comparison.confounds[name].roc(), "--", label=f"{short(name)} alone", linewidth=0.9)
        roc.set(title="ROC", xlabel="1 − specificity", ylabel="sensitivity")
        roc.legend(loc="lower right", fontsize=7)

        said, observed, count = comparison.models[NETWORK].calibration()
        calibration.plot(said[count > 0], observed[count > 0], linewidth=1)
        calibration.scatter(said, observed, 200 * count / count.sum() + 5)
        calibration.set(
            title="Calibration",
            xlabel="probability given",
            ylabel=f"share who are {short(comparison.case.name)}",
        )
        for axes in (roc, calibration):
            axes.plot([0, 1], [0, 1], **_CHANCE)

        times = [float(time) for time in comparison.by_seconds]
        value, low, high = np.array([one.scores["accuracy"] for one in comparison.by_seconds.values()]).T
        seconds.plot(times, value, ".-")
        seconds.fill_between(times, low, high, alpha=0.2, linewidth=0)
        seconds.axhline(comparison.network["majority"].value, **_CHANCE)
        seconds.set(
            title="Length needed",
            xlabel="first seconds used",
            ylabel="accuracy",
            xscale="log",
            ylim=(0, 1.02),
        )
        seconds.set_xticks(times, [f"{time:.0f}" for time in times], fontsize=7)
        seconds.minorticks_off()

    brier = show(comparison.network["brier"], 2)
    caption = (
        f"Test people of all splits. Dotted lines are chance, or perfect calibration. The network's Brier "
        f"score is {brier}; always saying one half scores 0.25."
    )
    return picture(caption, draw, (10, 3.3))


def _people(comparison: Comparison) -> Picture:
    verdicts, case = comparison.models[NETWORK], comparison.case
    names, person = np.unique(verdicts.person, return_inverse=True)
    means = np.bincount(person, verdicts.probability) / np.bincount(person)
    place = means.argsort(kind="stable").argsort()

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        for label, group in enumerate((case.control, case.name)):
            own = verdicts.is_case == label
            axes.plot(
                place[person[own]],
                verdicts.probability[own],
                "os"[label],
                markersize=4,
                alpha=0.7,
                color=COLOURS[label],
                label=short(group),
                rasterized=len(person) > MAX_MARKS,
            )
        axes.axhline(0.5, **_CHANCE)
        axes.set(ylabel=f"probability of {short(case.name)}", ylim=(-0.03, 1.03), xticks=[])
        if len(names) <= 80:
            axes.set_xticks(place, list(map(short, names)), rotation=90, fontsize=6)
        axes.legend(loc="upper left")

    return picture("Each participant, with a mark for each split in which they were tested.", draw, (10, 2.6))


def _attention(comparison: Comparison) -> Picture:
    times = {kind: shares[1] for kind, shares in comparison.attention_by_kind.items() if shares[1] > 0}
    commonest = sorted(times, key=lambda kind: -times[kind])[:_MOST_BARS]
    kinds = {kind: comparison.attention_by_kind[kind] for kind in times if kind in commonest}
    weights = comparison.attention_by_position

    def draw(figure: Figure) -> None:
        by_kind, by_position = figure.subplots(1, 2, width_ratios=[3, 2])
        places = np.arange(len(kinds))
        attended, spent = np.array(list(kinds.values())).T
        by_kind.bar(places - 0.2, attended, 0.4, label="attention")
        by_kind.bar(places + 0.2, spent, 0.4, label="time", color="0.7")
        by_kind.set_xticks(places, list(map(short, kinds)), rotation=90 if len(kinds) > 8 else 0)
        by_kind.set(ylabel="share", ylim=(0, 1.2 * max(*attended, *spent)))
        by_kind.legend(loc="upper left", ncols=2)
        by_position.plot((np.arange(len(weights)) + 0.5) / RATE_HZ, weights)
        by_position.axhline(1 / len(weights), **_CHANCE)
        by_position.set(
            xlabel="seconds into the window", ylabel="mean attention", ylim=(0, 1.3 * weights.max())
        )

    caption = (
        "Where the attention falls in the test people's windows. It shows which steps the network reads, "
        "not which ones cause its verdict."
    )
    return picture(caption, draw, (10, 2.6))
