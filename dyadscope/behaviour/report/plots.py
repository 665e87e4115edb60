"""Pictures of a localizer's results."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from dyadscope.behaviour.study import Recording
from dyadscope.events import Events
from dyadscope.metrics.ap import THRESHOLDS, Matches, precision_recall
from dyadscope.reports.blocks import Picture
from dyadscope.reports.plotting import COLOURS, MAX_MARKS, picture, short
from dyadscope.spans import lengths


def precision_recall_curves(matches: Mapping[str, Matches], tious: Sequence[float] = THRESHOLDS) -> Picture:
    def draw(figure: Figure) -> None:
        present = {label: one for label, one in matches.items() if one.truths.any()}
        for column, axes in enumerate(figure.subplots(1, len(tious), sharey=True, squeeze=False)[0]):
            for index, one in enumerate(present.values()):
                precision, recall = precision_recall(one, column)
                style = ("-", "--", ":")[index // len(COLOURS) % 3]
                axes.step(
                    np.r_[0, recall], np.r_[precision[:1] if len(recall) else 0, precision], linestyle=style
                )
            axes.set(title=f"t-IoU {tious[column]}", xlabel="recall", xlim=(0, 1), ylim=(0, 1.02))
        figure.axes[0].set_ylabel("precision")
        figure.legend(axes.lines, list(map(short, present)), loc="outside right upper")

    return picture(
        "Precision against recall of the ranked detections.", draw, (10, max(2.6, 0.2 * len(matches)))
    )


def timeline(
    caption: str,
    recording: Recording,
    bouts: Events,
    behaviours: Sequence[str],
    declined: Events | None = None,
) -> Picture:
    """Plot the coder's events above the model's, for each behaviour."""
    codings = {"coder": recording.coding.events, "model": bouts}
    if recording.second_coding:
        codings["second coder"] = recording.second_coding.events

    def draw(figure: Figure) -> None:
        axes, height = figure.subplots(), 0.8 / len(codings)
        lanes = [(lane, name, events, COLOURS[lane]) for lane, (name, events) in enumerate(codings.items())]
        lanes += [(1, "model can't tell", declined, "0.45")] if declined else []
        for lane, name, events, colour in lanes:
            rows = {label: row for row, label in enumerate(behaviours)}
            shown = events[np.isin(events.labels, behaviours)].widened()
            tops = np.array([rows[label] for label in shown.labels.tolist()]) - 0.4 + lane * height
            # One path for all bars keeps the page small and quick to draw.
            x = np.column_stack([shown.spans, shown.spans[:, ::-1], shown.spans[:, 0]]).ravel()
            y = (tops[:, None] + np.array([0, 0, height, height, 0]) * 0.92).ravel()
            axes.add_artist(_bars(x, y, colour, name))
        for row, label in enumerate(behaviours):
            ignored = recording.coding.ignored(label)
            uncoded = np.column_stack([ignored[:, 0], lengths(ignored)]).tolist()
            axes.broken_barh(
                uncoded, (row - 0.5, 1), color="0.85", zorder=0, label=None if row else "not coded"
            )
        axes.set_title(short(recording.name), loc="left")
        axes.set_yticks(range(len(behaviours)), list(map(short, behaviours)))
        axes.set(xlim=(0, recording.duration), ylim=(len(behaviours) - 0.5, -0.5), xlabel="seconds")
        figure.legend(loc="outside right upper")

    return picture(caption, draw, (11, 0.9 + 0.36 * max(len(behaviours), 2)))


def _bars(x: np.ndarray, y: np.ndarray, colour: str, name: str) -> PathPatch:
    codes = np.tile([Path.MOVETO, Path.LINETO, Path.LINETO, Path.LINETO, Path.CLOSEPOLY], len(x) // 5)
    path = Path(np.column_stack([x, y]), codes if len(x) else None)
    return PathPatch(path, color=colour, lw=0, label=name, rasterized=len(x) > 5 * MAX_MARKS)
