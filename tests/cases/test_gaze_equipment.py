"""Groups that are alike, but were recorded on different equipment."""

import json

import numpy as np
import pytest
from gaze_studies import QUICK, rows_of, two_groups, write_rows


def write_gaze(path, seed, rate=60, scale=1, origin=0, noise=4, regions=False):
    rng, times = np.random.default_rng(seed), np.arange(12 * rate) / rate
    fixations = rng.uniform((200, 100), (1700, 1000), (48, 2))[(times * 4).astype(int)]
    points = (scale * (fixations + rng.normal(0, noise, fixations.shape)) + origin).round(1)
    cells = np.where(fixations[:, :1] > 900, "face", "toy") if regions else points
    rows = [(round(time, 3), *row) for time, row in zip(times.tolist(), cells.tolist(), strict=True)]
    write_rows(path, "time_s,region" if regions else "time_s,x,y", rows)


def write_study(root, cases, **shared):
    """The cases take turns on the equipment in `cases`."""
    write_rows(root / "participants.csv", "participant,group", two_groups(12))
    (root / "study.yaml").write_text("control: TD")
    for seed, (name, group) in enumerate(two_groups(12)):
        own = cases[seed % len(cases)] if group == "ASD" else {}
        write_gaze(root / "gaze" / f"{name}.csv", seed, **shared | own)
    return root


@pytest.mark.parametrize(
    ("cases", "shared", "words"),
    [
        ([{"rate": 30}], {}, "sampling rate (30 Hz against 60 Hz)"),
        ([{"rate": 30}], {"regions": True}, "sampling rate (30 Hz against 60 Hz)"),
        ([{"rate": 60}, {"rate": 300}], {"rate": 120}, "sampling rate (60 to 300 Hz against 120 Hz)"),
        ([{"scale": 1.5}], {}, "scale of coordinates"),
        ([{"origin": 1920}], {}, "centre of coordinates"),
        ([{"noise": 12}], {}, "tracker noise"),
    ],
)
def test_check_names_the_equipment_before_any_training(cli, tmp_path, cases, shared, words):
    said = cli("check", write_study(tmp_path, cases, **shared))
    assert f"ASD and TD differ in {words}" in said.out + said.err


def test_the_same_equipment_raises_no_warning(cli, tmp_path):
    said = cli("check", write_study(tmp_path, [{}]))
    assert "Possible confound" not in said.out + said.err


def test_a_run_names_the_rate_first_and_declines_a_rate_that_it_never_saw(cli, tmp_path):
    study, run = write_study(tmp_path / "study", [{"rate": 30}, {"rate": 120}]), tmp_path / "run"
    printed = cli(
        "train-fxs", "--data.study", study, "--run_dir", run, "--jobs=1", "--evaluation.splits=2", *QUICK
    ).out
    assert "sampling rate" in printed.split("Possible confound: ")[1][:60]
    confounds = json.loads((run / "metrics.json").read_text())["cases"]["ASD"]["confounds"]
    assert confounds["sampling rate"]["auc"]["value"] == 1 and "scale of coordinates" in confounds

    for rate in (59, 250):
        write_gaze(tmp_path / f"at{rate}.csv", rate, rate)
    cli("predict", run, tmp_path / "at59.csv", tmp_path / "at250.csv", "--out", tmp_path / "new.csv")
    said = {row["participant"]: row["predicted"] for row in rows_of(tmp_path / "new.csv")}
    assert said["at59"] in ("TD", "ASD")
    assert said["at250"] == "declined: the sampling rate is 250 Hz, and the nearest in the study was 120 Hz"
