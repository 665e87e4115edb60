"""The page of `dyadscope describe`: the paper's Figures 2 to 5, and the quality of each recording."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dyadscope.gaze.evaluation import quality
from dyadscope.gaze.evaluation.description import LONGEST_WINDOW, Description
from dyadscope.gaze.evaluation.quality import by_group
from dyadscope.gaze.preprocessing.encoding import usable_steps
from dyadscope.gaze.preprocessing.movement import shift_sizes
from dyadscope.gaze.preprocessing.sequence import LOST, RATE_HZ
from dyadscope.metrics.rates import ratio
from dyadscope.reports.blocks import Cell, Picture, ReportTable, Section
from dyadscope.reports.plotting import COLOURS, MAX_MARKS, picture, short

_MISSING = {"no face found": "#9ecae9", "gaze lost": "#f6c9a8"}  # in the order of NO_FACE and LOST
_ONE_OF_MANY: dict[str, Any] = {"color": COLOURS[0], "alpha": 0.5, "linewidth": 0.8}
_RASTER_COLUMNS = 5000
_MOST_REGIONS = 30  # that a figure can name


def sections(description: Description) -> list[Section]:
    study = description.study
    if 0 < len(description.regions) <= _MOST_REGIONS:
        figures = [
            _raster(description),
            _histograms(description),
            _transitions(description),
            _entropy(description),
        ]
    elif description.regions:
        figures = [_raster(description), _entropy(description)]
    else:
        figures = [_raster(description), _shifts(description)]
    rows: list[list[Cell]] = [
        [one.name, one.group, *quality.quality(one.sequence)] for one in study.participants.values()
    ]
    columns = [
        "participant",
        "group",
        "seconds",
        "usable seconds",
        "share lost",
        "share with no face",
        "longest gap, s",
    ]
    each = ReportTable("Each recording. A gap is a stretch with no usable gaze.", columns, rows, digits=2)
    note = (
        [] if description.regions else ["This study has no regions, so the paper's figures cannot be drawn."]
    )
    return [Section("Looks", [*note, *figures]), Section("Data quality", [by_group(study), each])]


def _raster(description: Description) -> Picture:
    regions, off_face = description.regions, description.off_face
    if off_face is not None:
        caption, kinds = "Attention to the face", {"face": "black", "elsewhere": "white"}
        shown = {name: np.where(own < 0, own, own == off_face) for name, own in description.looks.items()}
    elif 0 < len(regions) <= len(COLOURS):
        caption, kinds, shown = (
            "The region looked at",
            dict(zip(regions, COLOURS, strict=False)),
            description.looks,
        )
    else:
        caption, kinds = "Usable gaze", {"tracked": "0.3"}
        sequences = description.study.sequences.items()
        shown = {name: np.where(usable_steps(one, ["regions"]), 0, LOST) for name, one in sequences}
    legend = [*kinds.items(), *_MISSING.items()]
    palette = np.array([to_rgb(colour) for _, colour in legend])
    steps = max(map(len, shown.values()))
    every = -(-steps // _RASTER_COLUMNS)
    sizes = [len(names) for names in description.groups.values()]

    def draw(figure: Figure) -> None:
        panels = figure.subplots(len(sizes), sharex=True, height_ratios=sizes, squeeze=False)[:, 0]
        for axes, (group, names) in zip(panels, description.groups.items(), strict=True):
            image = np.full((len(names), -(-steps // every), 3), 0.92, np.float32)
            for row, name in zip(image, names, strict=True):
                row[: len(shown[name][::every])] = palette[shown[name][::every]]
            extent = 0, steps / RATE_HZ, len(names) - 0.5, -0.5
            axes.imshow(image, aspect="auto", interpolation="none", extent=extent)
            axes.set(ylabel=short(group), yticks=[])
            if sum(sizes) <= 130:
                axes.set_yticks(range(len(names)), list(map(short, names)), fontsize=5)
        panels[-1].set_xlabel("seconds")
        handles = [Patch(facecolor=colour, edgecolor="0.5", label=short(kind)) for kind, colour in legend]
        figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))

    return picture(
        f"{caption}, with a row for each recording. Grey is after the end.",
        draw,
        (10, min(1.5 + 0.08 * sum(sizes), 12) + 0.2 * max(0, len(sizes) - 4)),
    )


def _histograms(description: Description) -> Picture:
    drawn = [index for index in range(len(description.regions)) if index != description.off_face]

    def draw(figure: Figure) -> None:
        for axes, names in _panels(figure, description):
            steps = np.array([description.steps_in[name][drawn] for name in names])
            shares = ratio(steps, steps.sum(1, keepdims=True))
            axes.bar(range(len(drawn)), description.mean_over_people(names, shares), alpha=0.6)
            places = np.arange(len(drawn)) + np.linspace(-0.25, 0.25, len(names))[:, None]
            axes.plot(places.ravel(), shares.ravel(), "k.", markersize=2, rasterized=shares.size > MAX_MARKS)
            axes.set_xticks(
                range(len(drawn)),
                [short(description.regions[index]) for index in drawn],
                rotation=45,
                ha="right",
            )
        figure.axes[0].set_ylabel(
            "share of usable time" if description.off_face is None else "share of time on the face"
        )

    return picture("Time in each region. Bars are means over people, and dots are recordings.", draw, (10, 3))


def _transitions(description: Description) -> Picture:
    count, regions = len(description.regions), list(map(short, description.regions))

    def per_minute(names: list[str]) -> np.ndarray:
        moves = np.array([description.transitions[name] for name in names])
        rates = (
            description.mean_over_people(names, ratio(moves, moves.sum((1, 2), keepdims=True))) * 60 * RATE_HZ
        )
        return np.where(np.eye(count), np.nan, rates)

    def draw(figure: Figure) -> None:
        highest = np.nan_to_num([per_minute(names) for names in description.groups.values()]).max()
        for axes, names in _panels(figure, description):
            image = axes.pcolormesh(
                range(count), range(count), per_minute(names), vmin=0, vmax=highest, cmap="Blues"
            )
            axes.set_xticks(range(count), regions, rotation=45, ha="right")
            axes.set_yticks(range(count), regions)
            axes.set(xlabel="to", ylim=(count - 0.5, -0.5))
        figure.axes[0].set_ylabel("from")
        figure.colorbar(image, ax=figure.axes, label="moves a minute")

    return picture("Moves between regions in a minute of usable gaze, as means over people.", draw, (10, 3.4))


def _entropy(description: Description) -> Picture:
    def draw(figure: Figure) -> None:
        for axes, names in _panels(figure, description):
            curves = np.array([description.entropy[name] for name in names])
            axes.plot(range(1, LONGEST_WINDOW + 1), curves.T, **_ONE_OF_MANY)
            axes.set_xlabel("window, in steps of 0.2 s")
        figure.axes[0].set_ylabel("approximate entropy")

    caption = (
        "Approximate entropy, with a line for each recording. Lower is more regular. At long windows it "
        "is also lower in shorter recordings, which hold fewer repeats."
    )
    return picture(caption, draw, (10, 2.8))


def _shifts(description: Description) -> Picture:
    quantiles = np.linspace(0.02, 0.98, 49)

    def draw(figure: Figure) -> None:
        for axes, names in _panels(figure, description):
            for name in names:
                movement = description.study.participants[name].sequence.movement
                if movement is not None and len(sizes := (found := shift_sizes(movement))[found > 0]):
                    axes.semilogy(quantiles, np.quantile(sizes, quantiles), **_ONE_OF_MANY)
            axes.set_xlabel("share of steps")
        figure.axes[0].set_ylabel("shift, in the tracker's units")
        figure.axes[0].yaxis.set_major_formatter("{x:g}")
        figure.axes[0].minorticks_off()

    return picture(
        "How far the gaze shifts in a step of 0.2 s, with a line for each recording.", draw, (10, 2.8)
    )


def _panels(figure: Figure, description: Description) -> Iterator[tuple[Axes, list[str]]]:
    """A panel for each group, with its participants."""
    panels = figure.subplots(1, len(description.groups), sharey=True, squeeze=False)[0]
    for axes, (group, names) in zip(panels, description.groups.items(), strict=True):
        axes.set_title(short(group))
        yield axes, names
