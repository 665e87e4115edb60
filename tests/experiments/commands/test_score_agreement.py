import json
import subprocess
import sys

import pytest
from coding_files import write_boris

import dyadscope


def test_two_real_coders_give_the_known_kappas(cli, reference):
    study = reference / "data/infant-looks"
    known = pytest.approx({"look_away": 0.9174, "look_left": 0.8425, "look_right": 0.8491}, abs=5e-5)
    files = study / "annotations.json", study / "annotations_coder2.json"
    assert json.loads(cli("score", *files, "--subset", "test", "--json").out)["kappa"] == known
    by_subset = json.loads(cli("score", study, "--json").out)["agreement"]["by_covariate"]["subset"]
    assert {label: row["time_kappa"]["value"] for label, row in by_subset["test"].items()} == known


def test_a_real_project_agrees_wholly_with_its_own_export(cli, reference):
    folder = reference / "files/codes/boris"
    scored = json.loads(
        cli("score", folder / "generated_tabular_v10.tsv", folder / "project_v7.boris", "--json").out
    )
    assert scored["recordings"] == 1 and set(scored["kappa"].values()) == {1}


def test_coders_are_compared_only_in_the_block_that_both_coded(cli, tmp_path):
    def coder(name, seconds):
        events = [("", "ab"[second % 2], second, second + 1) for second in seconds]
        return write_boris(tmp_path / name, {name: events}, "ab")

    files = coder("whole.boris", range(100)), coder("block.boris", range(40, 60))
    printed = cli("score", *files, "--json", "--report", tmp_path / "page.html")
    assert json.loads(printed.out)["kappa"] == {"a": 1, "b": 1} and "only from 40 to 60 s" in printed.err
    assert "Bland–Altman" in (tmp_path / "page.html").read_text()
    assert json.loads(cli("score", *files, "--json", "--window", 0, 100).out)["kappa"]["a"] == pytest.approx(
        0.2
    )


def test_ranked_detections_get_no_kappa(cli, tmp_path):
    truth = write_boris(tmp_path / "a.boris", {"r": [("", "a", 1, 2)]}, "a")
    found = [{"label": "a", "segment": [1, end], "score": 1 / end} for end in (2, 9)]
    (tmp_path / "b.json").write_text(json.dumps({"results": {"r": found}}))
    scored = json.loads(cli("score", truth, tmp_path / "b.json", "--json").out)
    assert scored["mAP"]["0.7"] == 1 and scored["agreement"] is None
    assert dyadscope.score(truth, tmp_path / "b.json") == scored
    assert cli("events", tmp_path / "b.json").out.splitlines()[1:] == ["r,,a,1.0,2.0", "r,,a,1.0,9.0"]


def test_rates_are_refused_without_a_length(cli, tmp_path):
    path = write_boris(tmp_path / "a.boris", {"r": [("", "a", 1, 2)]}, "a")
    assert "--window" in cli("summary", path, status=2).err
    assert "r,r,a,30.0,1,1.0,0.033333,2.0,1.0,1.0" in cli("summary", path, "--window", 0, 30).out


def test_commands_that_run_no_network_import_nothing_heavy(tmp_path):
    (tmp_path / "a.csv").write_text("label,start_s,end_s,time_s,x,y\na,1,2,0,1,\n")
    script = """
import sys
from experiments.cli import main
for command in ("events a.csv", "gaze a.csv", "score a.csv a.csv", "summary a.csv --window 0 9", "draft ."):
    assert main(command.split()) == 0
main(["check", "."])
print(sorted({"torch", "lightning", "pandas", "scipy", "sklearn", "matplotlib"} & sys.modules.keys()))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "[]"
