"""That the benchmark runs and counts. What it measures is no test."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def commands(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("commands")


def test_it_prints_a_row_for_each_chosen_case():
    options = ["--only", "draft", "gaze", "--sizes", "small"]
    done = subprocess.run([sys.executable, FOLDER / "commands.py", *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = [line.split("|") for line in done.stdout.splitlines() if line.startswith("| ")]
    assert [row[1].split()[0] for row in rows] == ["Command", "draft", "gaze"]
    assert all(float(row[3].split("/")[2]) > 0 for row in rows[1:])


def test_a_command_without_a_case_fails_it(commands, monkeypatch):
    monkeypatch.setitem(commands.COMMANDS, "new", None)
    with pytest.raises(SystemExit, match=r"No benchmark for: new\."):
        commands.main()


def test_growth_is_from_the_base_and_a_failure_is_shown(commands):
    case = commands.CASES[0]
    usages = {(case.name, "base"): commands.Usage(9, 2, 100), (case.name, "more"): commands.Usage(9, 15, 300)}
    row = commands.sizes_table([case], ["base", "more", "longer"], usages).splitlines()[-1]
    assert [cell.strip() for cell in row.split("|")[4:-1]] == [
        "9.0 / 15.0 / 300",
        "failed",
        "7.5× / 3.0×",
        "",
    ]


def test_a_failing_command_is_told_with_its_message(commands):
    with pytest.raises(commands.Failed, match="no such luck"):
        commands.measure([sys.executable, "-c", "raise SystemExit('no such ' + 'luck')"])
