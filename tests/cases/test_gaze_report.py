"""What a gaze run reports is true of that run."""

import html
import importlib
from pathlib import Path

import pytest
from gaze_studies import QUICK, rows_of, two_groups, write_looks, write_rows, write_study

from experiments import api


@pytest.fixture
def train(cli, tmp_path):
    def run(*options):
        places = ["--data.study", tmp_path / "study", "--run_dir", tmp_path / "run"]
        cli("train-fxs", *places, *QUICK, "--jobs=1", *options)
        return html.unescape((tmp_path / "run/report.html").read_text(encoding="utf-8"))

    return run


def test_a_figure_that_rests_on_under_six_people_has_no_interval(train, tmp_path):
    tested = {f"asd{number}" for number in range(5)} | {f"td{number}" for number in range(6)}
    people = [(name, group, "test" if name in tested else "train") for name, group in two_groups(9)]
    write_study(tmp_path / "study", people, "participant,group,split", seconds=6)
    page = train()
    scores = api.open_run(tmp_path / "run").metrics["cases"]["ASD"]["models"]["logistic"]
    given = {
        name for name in ("accuracy", "sensitivity", "specificity", "auc") if scores[name]["low"] is not None
    }
    assert given == {"accuracy", "specificity"}
    assert "on the study's own split. Tested: 5 of 9 people in ASD, and 6 of 9 people in TD." in page
    assert "for this one model" in page and "people recur" not in page and "As many cases" not in page


def test_people_who_were_never_tested_are_not_counted_as_tested(train, tmp_path):
    write_study(tmp_path / "study", two_groups(10)[3:], seconds=4)
    page = train("--evaluation.splits=3")
    tested = {(row["participant"], row["group"]) for row in rows_of(tmp_path / "run/predictions.csv")}
    cases = sum(group == "ASD" for _, group in tested)
    assert (
        f"3 random splits. Tested: {cases} of 10 people in ASD, and {len(tested) - cases} of 7 people" in page
    )
    assert "people recur" in page


def test_a_later_comparisons_confound_comes_before_every_other_warning(train, tmp_path):
    people = [*two_groups(5), *((f"fxs{number}", "FXS") for number in range(5))]
    write_study(tmp_path / "study", people, seconds=4)
    for number in range(5):
        write_looks(tmp_path / f"study/gaze/fxs{number}.csv", ["toy", "face"] * (50 + number))
    page = train("--evaluation.splits=1")
    assert page.index("recording length alone tells FXS") < page.index("Few people were tested")


def test_a_difference_in_equipment_comes_first_even_if_the_network_does_better(train, tmp_path):
    study = write_study(tmp_path / "study", two_groups(8), seconds=6)
    for number in range(4):  # half of the cases, at twice the rate
        looks = [row["region"] for row in rows_of(study / f"gaze/asd{number}.csv")]
        rows = [(step / 10, looks[step // 2]) for step in range(2 * len(looks))]
        write_rows(study / f"gaze/asd{number}.csv", "time_s,region", rows)
    page = train("--evaluation.splits=1")
    assert page.index("ASD and TD differ in sampling rate") == page.index("Possible confound: ") + 19
    assert page.index("Possible confound") < page.index("Few people")


def test_intervals_hold_chance_in_simulated_null_studies(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    found = importlib.import_module("gaze_coverage").coverage("null", 10, range(100))
    assert all(held >= 0.93 for _, held, _ in found.values())
    assert found["accuracy"][2] < 0.55
