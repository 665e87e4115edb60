"""Pictures of agreement between two codings. `other` is what the second coding is called."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from dyadscope.behaviour.report.agreement_tables import MEASURES
from dyadscope.reports.blocks import Picture
from dyadscope.reports.plotting import COLOURS, MAX_MARKS, picture, short

_ACROSS = 4
_PANELS = 8  # in one picture, since each panel drawn as pixels costs as much as the whole


def kappa_plot(agreement: Mapping[str, Any], other: str) -> Picture:
    """Plot each behaviour's kappa with its interval.

    With a second coder, both are shown on the spans that all three coded.
    """
    pair = agreement.get("second_coder")
    sides = (
        {other: pair["other"], "second coder": pair["human"]} if pair else {other: agreement["behaviours"]}
    )
    labels = list(agreement["behaviours"])

    def draw(figure: Figure) -> None:
        for axes, key in zip(figure.subplots(1, 2, sharey=True), ("time", "event"), strict=True):
            for lane, (name, metrics) in enumerate(sides.items()):
                value, low, high = np.array([metrics[label][f"{key}_kappa"] for label in labels]).T
                rows, colour = np.arange(len(labels)) + 0.25 * lane - 0.125 * bool(pair), COLOURS[1 + lane]
                axes.hlines(rows, low, high, color=colour)
                axes.plot(value, rows, "o", color=colour, label=name if key == "time" else None)
            axes.axvline(0, color="0.6", linewidth=0.8)
            axes.set(xlabel=f"{key}-based kappa with the coder", xlim=(min(axes.get_xlim()[0], -0.02), 1.02))
        axes.set_yticks(range(len(labels)), list(map(short, labels)))
        axes.set_ylim(len(labels) - 0.5, -0.5)
        figure.legend(loc="outside right upper")

    caption = "Kappa is 0 by chance and 1 for perfect agreement. Lines are 95 % intervals over people."
    caption += " Only double-coded spans count here." if pair else ""
    return picture(caption, draw, (10, 0.9 + 0.35 * len(labels)))


def bland_altman_plots(agreement: Mapping[str, Any], other: str) -> list[Picture]:
    pictures = []
    for measure, name in reversed(MEASURES.items()):
        rows = [
            (label, row[measure])
            for label, row in agreement["behaviours"].items()
            if row[measure]["pairs"].any()
        ]
        for first in range(0, len(rows), _PANELS):
            shown = dict(rows[first : first + _PANELS])
            caption = (
                f"Bland–Altman plots of each recording's {name}. The solid line is the bias, with its 95 % "
                "interval in grey, and the dashed lines are the limits of agreement."
            )
            size = (2.7 * min(len(shown), _ACROSS), 2.3 * -(-len(shown) // _ACROSS))
            pictures.append(picture(caption, partial(_draw_bland_altman, shown, other, name), size))
    return pictures


def _draw_bland_altman(shown: Mapping[str, Any], other: str, name: str, figure: Figure) -> None:
    across = min(len(shown), _ACROSS)
    for index, (label, metrics) in enumerate(shown.items()):
        axes = figure.add_subplot(-(-len(shown) // across), across, index + 1)
        first, second = metrics["pairs"].T
        axes.plot(
            (first + second) / 2,
            second - first,
            "o",
            markersize=3.5,
            alpha=0.8,
            rasterized=len(first) * len(shown) > MAX_MARKS,
        )
        if not np.isnan(metrics["bias"].low):
            axes.axhspan(metrics["bias"].low, metrics["bias"].high, color="0.9", linewidth=0)
        for key, style in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
            axes.axhline(metrics[key].value, color="0.3", linestyle=style, linewidth=0.8)
        axes.locator_params(nbins=4)
        axes.set(
            title=short(label), xlabel=f"mean {name}", ylabel="" if index % across else f"{other} − coder"
        )
