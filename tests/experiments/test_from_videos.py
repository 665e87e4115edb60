"""From videos to a report and on to a loose video's bouts, with real weights."""

import csv
import json

import numpy as np
import pytest
from behaviour_studies import QUICK
from videos import numbered, write_video

from dyadscope.runs import Run

pytestmark = pytest.mark.usefixtures("models")


def film(path, start, end):
    """5.12 s of grey, with moving stripes from `start` to `end`."""
    grey = np.full((96, 160, 3), 100, np.uint8)
    return write_video(path, [numbered(i) if start <= i / 25 < end else grey for i in range(128)])


def bouts(path):
    with path.open() as file:
        return [(row["label"], float(row["start_s"]), float(row["end_s"])) for row in csv.DictReader(file)]


def test_a_run_learns_from_videos_and_codes_a_new_one(cli, tmp_path):
    study, run, out = tmp_path / "study", tmp_path / "run", tmp_path / "out"
    (study / "videos").mkdir(parents=True)
    database = {}
    for index, span in enumerate([(0.6, 2.2), (2.9, 4.5), (1.6, 3.2), (1.0, 2.9), (2.2, 4.2), (1.3, 3.5)]):
        film(study / f"videos/{index}.mp4", *span)
        database[index] = {"duration": 5.12, "annotations": [{"label": "stripes", "segment": span}]}
    (study / "annotations.json").write_text(json.dumps({"database": database}))
    cli("train-tal", "--data.study", study, "--run_dir", run, "--extract.streams=image")

    new = film(tmp_path / "new.mp4", 1.9, 3.8)
    cli("predict", run, new, "--out", out / "video.csv", "--cache", out / "cache")
    ((label, *span),) = bouts(out / "video.csv")
    assert label == "stripes" and span == pytest.approx([1.9, 3.8], abs=0.3)

    cli("extract", new, "--streams", "image", "--out", out)
    cli("predict", run, out / "new.npy", "--out", out / "features.csv")
    assert bouts(out / "features.csv") == bouts(out / "video.csv")

    # A study of copied features keeps their clock and their record, so its run takes videos too.
    folders = "--out", study / "features", "--cache", study / "cache"
    cli("extract", *study.glob("videos/*"), "--streams", "image", *folders)
    cli("train-tal", "--data.study", study, "--run_dir", tmp_path / "copied", *QUICK)
    assert (
        Run(tmp_path / "copied").manifest["predictor"]["features"]
        == Run(run).manifest["predictor"]["features"]
    )

    cli("extract", new, "--streams", "image", "--framing", "whole", "--out", out)
    refusal = cli("predict", run, out / "new.npy", "--out", out / "other.csv", status=2).err
    assert "the framing of image: whole, not centre" in refusal


def test_a_run_from_when_rgb_was_the_default_is_found_by_its_command(cli, tmp_path):
    study, run, database = tmp_path / "study", tmp_path / "run", {}
    (study / "videos").mkdir(parents=True)
    for index in range(3):
        write_video(study / f"videos/{index}.mp4", [numbered(i + index) for i in range(50)])
        database[index] = {"duration": 2, "annotations": [{"label": "stripes", "segment": [0.5, 1.5]}]}
    (study / "annotations.json").write_text(json.dumps({"database": database}))
    command = "train-tal", "--data.study", study, "--run_dir", run, *QUICK
    cli(*command, "--extract.streams=rgb")
    manifest = Run(run).manifest
    manifest["identity"]["extract.streams"] = ["rgb"]
    (run / "run.json").write_text(json.dumps(manifest | {"format": 1}))
    for options in ([], ["--extract.streams=rgb"]):
        assert "already finished" in cli(*command, *options).err


def test_real_home_videos(cli, reference, tmp_path):
    study, run = reference / "data/home-videos", tmp_path / "run"
    quick = ["--trainer.max_epochs=1"]
    cli("train-tal", "--data.study", study, "--data.cache", tmp_path / "cache", "--run_dir", run, *quick)
    assert len(list(tmp_path.glob("cache/features/*/scene_embedding-*.npy"))) == 23
    assert "fall" in (run / "report.html").read_text()
    video = study / "videos/S4_Fall_02.mp4"
    cli("predict", run, video, "--out", tmp_path / "out.json", "--cache", tmp_path / "cache")
    found = json.loads((tmp_path / "out.json").read_text())["results"]["S4_Fall_02"]
    assert found and all(0 <= item["segment"][0] <= item["segment"][1] <= 2.98 for item in found)
