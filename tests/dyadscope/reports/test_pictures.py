import html
import warnings
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np

from dyadscope.behaviour.evaluation.agreement import Agreement
from dyadscope.behaviour.report.agreement_plots import bland_altman_plots, kappa_plot
from dyadscope.behaviour.report.plots import precision_recall_curves, timeline
from dyadscope.behaviour.study import Recording
from dyadscope.events import Coding, Events
from dyadscope.metrics.ap import match
from dyadscope.reports.blocks import ReportTable, Section
from dyadscope.reports.page import write_page

# Each label, and how a picture shows it.
LABELS = {
    "$x^$": "$x^$",
    "_hidden": "\u200b_hidden",
    "<script>&{{7*7}}": "<script>&{{7*7}}",
    "注視": "注視",
    "two\nlines\x1b[2J": "two lines [2J",
    "long " * 100 + "end": "long long long … long long end",
}


def drawn(labels, recordings, events):
    rng = np.random.default_rng(0)

    def coding():
        starts = rng.uniform(0, 3 * events, events)
        spans = np.column_stack([starts, starts + rng.uniform(0.5, 2, events)])
        return Coding(Events.of(np.resize(labels, events), spans, rng.random(events)))

    items = [
        Recording(f"$r^{number}", f"c{number % 9}", 3 * events + 2, coding()) for number in range(recordings)
    ]
    others = {item.name: coding() for item in items}
    figures = Agreement(items, others, labels).metrics()
    matches = match(
        {item.name: item.coding for item in items}, {name: one.events for name, one in others.items()}
    )
    return SimpleNamespace(
        kappas=kappa_plot(figures, "model"),
        differences=bland_altman_plots(figures, "model")[0],
        curves=precision_recall_curves(matches),
        timeline=timeline("", items[0], others[items[0].name].events, labels),
    )


def test_labels_stay_text_in_every_picture():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # such as a layout that a long label crowds out
        pictures = drawn(list(LABELS), 2, 12)
    for picture in vars(pictures).values():
        assert set(LABELS.values()) <= set(ElementTree.fromstring(picture.svg).itertext())


def test_labels_stay_text_in_a_page_and_a_terminal(tmp_path):
    label = '<i class="a">&\x1b'
    table = ReportTable(label, [label], [[label]])
    write_page(tmp_path / "page.html", label, [label], [Section(label, [label, table])])
    page = (tmp_path / "page.html").read_text()
    assert "<i " not in page and html.unescape(page).count(label[:-1]) == 8
    assert "\x1b" not in page + str(table)


def test_pictures_do_not_grow_with_the_study():
    assert len(drawn(["a"], 3000, 2).differences.svg) < 150_000
    long = drawn(["a"], 2, 20_000)
    assert max(len(long.timeline.svg), len(long.curves.svg)) < 150_000
