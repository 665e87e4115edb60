"""One look for every figure, and the training curves that both tasks share."""

import io
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dyadscope.reports.blocks import Picture, show

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
# More marks than this are drawn as pixels, so that a page does not grow with the study.
MAX_MARKS = 500
_LABEL_WIDTH = 30

_STYLE = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "dyadscope",
    "text.parse_math": False,  # a label with dollar signs stays text
}


def picture(caption: str, draw: Callable[[Figure], None], size: tuple[float, float] = (9, 3)) -> Picture:
    """Let `draw` fill a figure of `size` inches."""
    svg = io.StringIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the font
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return Picture(caption, svg.getvalue())


def short(label: str) -> str:
    """A user's text for a picture: one line, cut in the middle if long. Tables keep it whole.

    A legend ignores a label that starts with an underscore, so that gets a space of no width before it.
    """
    text = show(label)
    wide = any(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    if len(text) > (width := _LABEL_WIDTH // (1 + wide)):
        text = f"{text[: width // 2]}…{text[1 - width // 2 :]}"
    return "\u200b" * text.startswith("_") + text


def training_curves(histories: Mapping[str, Sequence[Mapping[str, float]]], keys: Sequence[str]) -> Picture:
    """A panel for each logged metric in `keys`, with a line for each fit."""

    def draw(figure: Figure) -> None:
        for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
            for history in histories.values():
                rows = [row for row in history if key in row]
                axes.plot([row["epoch"] for row in rows], [row[key] for row in rows], ".-", linewidth=1)
            axes.set(xlabel="epoch", ylabel=key)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if 1 < len(histories) <= len(COLOURS):
            figure.legend(axes.lines, list(map(short, histories)), loc="outside right upper")

    return picture("Training, with one line for each fitted model.", draw)
