"""The report of a gaze run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dyadscope.gaze.evaluation.comparison import NETWORK, Comparison
from dyadscope.gaze.evaluation.confounds import equipment_warnings
from dyadscope.gaze.evaluation.quality import by_group, headcount, quality_notices
from dyadscope.gaze.preprocessing.sequence import RATE_HZ
from dyadscope.gaze.study import GazeStudy
from dyadscope.metrics.intervals import MIN_PEOPLE
from dyadscope.reports.blocks import SIMULATED, Cell, Picture, ReportTable, Section, show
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
    """What a reader must know before any result. Confounds come first."""
    confounds, texts = equipment_warnings(study), []
    for comparison in comparisons:
        case, auc = comparison.case, comparison.network["auc"]
        for name in comparison.near_confounds:
            alone = comparison.confounds[name].scores["auc"].value
            confounds.append(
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
        cases, controls = comparison.people(tested=True)
        if min(cases, controls) < _FEW:
            texts.append(
                f"Few people were tested: {cases} of {case.name} and {controls} of {case.control}. "
                "With so few, a high score may be luck."
            )
        elif np.isnan(auc.low):
            texts.append(
                f"Few families were tested: under {MIN_PEOPLE} in {case.name} or in {case.control}. "
                "With so few, a high score may be luck."
            )
    return confounds + texts + [SIMULATED] * study.simulated


def tables(study: GazeStudy, comparison: Comparison) -> list[ReportTable]:
    case = comparison.case
    rows: list[list[Cell]] = [
        [comparison.shown(name), *(verdicts.scores[key] for key in _HEADINGS)]
        for name, verdicts in comparison.models.items()
    ]
    rows += [
        [f"{name} alone", *(verdicts.scores[key] for key in _HEADINGS)]
        for name, verdicts in comparison.confounds.items()
    ]
    rows.append(["one answer for all", comparison.network["majority"].value, 0.5, None, None, None])
    cases, controls = (
        f"{tested} of {headcount(study, names, noun=True)}"
        for tested, names in zip(comparison.people(tested=True), comparison.recordings(), strict=True)
    )
    unit = "families" if _has_relatives(study) else "people"
    caption = (
        f"{case.name} against {case.control}, on {_splits(study, comparison.splits)}. "
        f"Tested: {cases} in {case.name}, and {controls} in {case.control}. "
        f"Brackets hold 95 % intervals. A metric that rests on fewer than {MIN_PEOPLE} {unit} has none."
    )
    found = [ReportTable(caption, ["model", *_HEADINGS.values()], rows, digits=2)]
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
        found.append(ReportTable(caption, ["metric", "true labels", "mean of shuffles", "p"], rows))
    return found


def sections(
    study: GazeStudy,
    comparisons: Sequence[Comparison],
    histories: Mapping[str, Sequence[Mapping[str, float]]],
    lost_as: str | None,
    origin: str | None = None,
) -> list[Section]:
    """The report. `origin` says where the weights came from, unless they started at random."""
    results = [
        Section(
            f"{one.case.name} against {one.case.control}",
            [*tables(study, one), _curves(one), _people(one), *([_attention(one)] if one.splits else [])],
        )
        for one in comparisons
    ]
    lost = (
        [f"Every model took lost gaze, and time with no face, for a look at “{lost_as}”."] if lost_as else []
    )
    curves = [training_curves(histories, ["train/loss", "val/loss", "val/auc"])] if histories else []
    return [
        *results,
        Section("Data", [by_group(study), *lost, *study.notices, *quality_notices(study)]),
        *([Section("Training", curves)] if curves else []),
        Section("Reading this report", _guide(study, comparisons[0], origin)),
    ]


def _splits(study: GazeStudy, count: int) -> str:
    if not count:
        return "new participants"
    if study.has_split:
        return "the study's own split"
    return "one random split" if count == 1 else f"{count} random splits"


def _has_relatives(study: GazeStudy) -> bool:
    return len(set(study.families().values())) < len(set(study.subjects().values()))


def _guide(study: GazeStudy, comparison: Comparison, origin: str | None) -> list[str]:
    splits, backbone = comparison.splits, comparison.backbone
    network = f"the {backbone} backbone with attention pooling" if backbone else "the GRU with attention"
    people = "Each row of participants.csv counts as one person, and none is on two sides of a split."
    if len(set(study.subjects().values())) < len(study.participants):
        people = (
            "A person's recordings stay on one side of a split. Each is judged alone, and together they "
            "weigh as one person in the scores."
        )
    if _has_relatives(study):
        people += " Relatives, and people with the same gaze, stay on one side, and are resampled as one."
    intervals = "The intervals resample the test people. They are for this one model, as it was trained."
    if splits > 1:
        intervals = (
            "Scores pool the splits, in which people recur. The intervals resample people, and double the "
            "variance because the same people also train each other's models. They are for the method's "
            "mean score over training samples of this size. AUC ranks a case only against controls of the "
            "same split."
        )
    balance = (
        "Accuracy and precision depend on the share of cases among the study's test people."
        if study.has_split or not splits
        else "As many cases as controls are tested, so precision would be lower where cases are rare."
    )
    return [
        f"“{comparison.shown(NETWORK)}” is {network}. The case group is positive. {people}",
        *([origin] if origin else []),
        intervals,
        f"{balance} Probabilities are scaled on validation people, for two groups of equal size. They are "
        "not a child's risk.",
        "A row that ends in “alone” is a simple model of that one fact, on the network's training and test "
        "people."
        if splits
        else "Covariates such as age were not tested as confounds here. Check that the groups are matched.",
    ]


def _curves(comparison: Comparison) -> Picture:
    def draw(figure: Figure) -> None:
        roc, calibration, *rest = figure.subplots(1, 3 if comparison.by_seconds else 2)
        for name, verdicts in comparison.models.items():
            style = {"linewidth": 2, "zorder": 3} if name == NETWORK else {"linewidth": 0.9}
            roc.plot(*verdicts.roc(), label=comparison.shown(name), **style)
        for name in comparison.near_confounds[:2]:
            roc.plot(*comparison.confounds[name].roc(), "--", label=f"{short(name)} alone", linewidth=0.9)
        roc.set(title="ROC", xlabel="1 − specificity", ylabel="sensitivity")
        roc.legend(loc="lower right", fontsize=7)

        said, observed, share = comparison.models[NETWORK].calibration()
        calibration.plot(said[share > 0], observed[share > 0], linewidth=1)
        calibration.scatter(said, observed, 200 * share + 5)
        calibration.set(
            title="Calibration",
            xlabel="probability given",
            ylabel=f"share who are {short(comparison.case.name)}",
        )
        for axes in (roc, calibration):
            axes.plot([0, 1], [0, 1], **_CHANCE)

        if not rest:
            return
        seconds, times = rest[0], [float(time) for time in comparison.by_seconds]
        value, low, high = np.array([one.scores["accuracy"] for one in comparison.by_seconds.values()]).T
        seconds.plot(times, value, ".-")
        seconds.fill_between(times, low, high, alpha=0.2, linewidth=0)
        seconds.axhline(comparison.network["majority"].value, **_CHANCE)
        seconds.set(
            title="Accuracy by length",
            xlabel="first seconds used",
            ylabel="accuracy",
            xscale="log",
            ylim=(0, 1.02),
        )
        seconds.set_xticks(times, [f"{time:.0f}" for time in times], fontsize=7)
        seconds.minorticks_off()

    brier = show(comparison.network["brier"], 2)
    curve = "the mean over the splits, and its" if comparison.splits > 1 else "of the test people, and its"
    caption = (
        f"Each ROC curve is {curve} area is the table's AUC. Calibration is the network's, and weighs the "
        "groups equally. Dotted lines are chance and perfect calibration. "
        + "Accuracy by length is the network's, beside one answer for all. " * bool(comparison.by_seconds)
        + f"The network's Brier score is {brier}; always saying one half scores 0.25."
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

    caption = "The network's probability for each tested recording, with a mark for each time it was tested."
    return picture(caption, draw, (10, 2.6))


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
