import json
import os
import re
import shutil
import subprocess

import matplotlib.colors
import matplotlib.image
import numpy as np
import pytest
from behaviour_studies import metrics, train, write_study

from dyadscope.behaviour.report.verdicts import judge
from dyadscope.metrics.intervals import Estimate
from dyadscope.reports.plotting import COLOURS


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    study = write_study(folder / "study", points=True)
    shutil.copy(study / "annotations.json", study / "annotations_coder2.json")
    return train(study, folder / "run")


def test_the_verdict_comes_first_then_timelines_then_the_runs_own_methods(run):
    page = (run / "report.html").read_text()
    assert re.findall("<h2>(.*?)</h2>", page)[:4] == ["Verdict", "Timelines", "Methods", "Agreement"]
    for fact in (
        "trained on 4 participants, validated on 1 and tested on 3",
        "ran for 2 epochs",
        "steps of 0.250 s",
        "Point events (babble)",
        "A second coder coded 3",
    ):
        assert fact in page


def test_score_repeats_the_runs_kappas_from_its_predictions(cli, run):
    agreement = metrics(run)["test"]["agreement"]
    scored = json.loads(cli("score", run.parent / "study", run / "predictions.csv", "--json").out)
    assert scored["kappa"] == pytest.approx(
        {label: row["time_kappa"]["value"] for label, row in agreement["behaviours"].items()}
    )
    assert agreement["second_coder"]["human"]["look"]["time_kappa"]["value"] == 1


def test_the_report_renders_in_a_browser_with_no_network(run, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not browser:
        pytest.skip("Chromium is not installed")
    page = run / "report.html"
    assert not re.search(r'<script|<link|url\(|(src|href)="(?!data:)', page.read_text())
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    options = [
        "--headless",
        "--no-first-run",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1200,1400",
    ]
    options += [*(f"--disable-{name}" for name in quiet), f"--user-data-dir={tmp_path / 'profile'}"]
    options += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    subprocess.run(
        [browser, *options, f"--screenshot={tmp_path / 'page.png'}", page.as_uri()],
        capture_output=True,
        timeout=120,
        check=True,
    )
    pixels = matplotlib.image.imread(tmp_path / "page.png")[..., :3]
    for colour in (COLOURS[0], COLOURS[2]):  # the two coders' bars, which only the timelines have so many of
        assert (np.abs(pixels - matplotlib.colors.to_rgb(colour)).max(axis=-1) < 0.01).sum() > 5000


@pytest.mark.parametrize(
    ("kappa", "people", "gap", "said"),
    [
        ((0.9, 0.85, 0.95), 10, None, "high agreement"),
        ((0.9, 0.7, 0.95), 10, None, "fair agreement"),
        ((0.9, 0.3, 0.95), 10, None, "needs a coder's correction"),
        ((0.3, -0.1, 0.6), 10, None, "not shown to beat chance"),
        ((0.9, np.nan, np.nan), 3, None, "too few people to tell"),
        ((np.nan,) * 3, 10, None, "not tested: no test event"),
        ((0.8, 0.7, 0.9), 10, (0, np.nan, np.nan), "fair agreement"),
        ((0.8, 0.7, 0.9), 10, (0, -0.04, 0.04), "level with the second coder"),
        ((0.8, 0.7, 0.9), 10, (0, -0.2, 0.2), "may be below the second coder"),
        ((0.8, 0.7, 0.9), 10, (-0.1, -0.2, -0.01), "below the second coder"),
    ],
)
def test_a_verdict_claims_no_more_than_its_interval_shows(kappa, people, gap, said):
    figures = {"a": {"time_kappa": Estimate(*kappa), "people": people, "prevalence": Estimate(0.3, 0.2, 0.4)}}
    pair = gap and {"human": figures, "other": figures, "time_kappa_gap": {"a": Estimate(*gap)}}
    assert judge({"behaviours": figures, "second_coder": pair}, "a") == said
