"""Where two people are in view, a study is asked once who is the child, and the answer reaches its runs."""

import json

import cv2
import numpy as np
import pytest
from behaviour_studies import arguments
from portraits import LARGE, SMALL, swaying

from dyadscope.faces.sightings import COLUMNS
from dyadscope.features import scheduling

pytestmark = pytest.mark.usefixtures("models")

SHAPES = ("--streams", "face_shape", "adult_shape")


def write_study(root, names, seconds=1.0):
    events = [{"label": "smile", "segment": [0.2, 0.6]}]
    database = {name: {"duration": seconds, "annotations": events} for name in names}
    (root / "annotations.json").write_text(json.dumps({"database": database}))


def followed(cache, stream="face_shape"):
    """For each video, how far across the picture the stream's face is, or None."""
    found = {}
    for path in sorted(cache.glob(f"features/*/{stream}-*.npy"), key=lambda path: path.stat().st_mtime_ns):
        values, name = np.load(path), json.loads(path.with_suffix(".json").read_text())["name"]
        across = values[values[:, 0] > 0, 1 + COLUMNS.index("x")]
        found[name] = ("left" if across.mean() < 0.5 else "right") if len(across) else None
    return found


def test_a_study_is_asked_once_and_nothing_is_extracted_twice(cli, tmp_path, monkeypatch):
    for name, faces in {"a": [SMALL, LARGE], "b": [LARGE, (140, 200, 0.5)], "alone": [LARGE]}.items():
        swaying(tmp_path / f"videos/{name}.mp4", 1, *faces)
    write_study(tmp_path, ["a", "b", "alone"])
    asked = cli("extract", tmp_path, *SHAPES, status=2).err
    assert asked.count("who is the child") == 1 and "a.mp4, b.mp4" in asked
    assert f"{tmp_path / 'study.yaml'}:\n\n    face: 1\n" in asked
    assert str(picture := tmp_path / "cache/which-face.jpg") in asked and cv2.imread(str(picture)).std() > 20

    monkeypatch.setattr(scheduling, "fill", None)
    (tmp_path / "study.yaml").write_text("face: 1")
    assert "its own `face`, `only`: alone.mp4" in cli("extract", tmp_path, *SHAPES).err
    assert followed(tmp_path / "cache") == {"a.mp4": "left", "b.mp4": "left", "alone.mp4": None}
    assert set(followed(tmp_path / "cache", "adult_shape").values()) == {"right"}

    document = json.loads((tmp_path / "annotations.json").read_text())
    document["database"]["b"]["face"] = 2
    (tmp_path / "annotations.json").write_text(json.dumps(document))
    cli("extract", tmp_path, *SHAPES)
    assert followed(tmp_path / "cache") == {"a.mp4": "left", "b.mp4": "right", "alone.mp4": None}

    (tmp_path / "study.yaml").write_text("face: baby")
    assert "study.yaml: 'baby' does not say which face" in cli("extract", tmp_path, *SHAPES, status=2).err


def test_a_long_video_is_asked_about_before_any_is_extracted(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduling, "fill", None)
    videos = swaying(tmp_path / "a.mp4", 1, LARGE), swaying(tmp_path / "b.ts", 24, SMALL, LARGE, fps=1)
    asked = cli("extract", *videos, *SHAPES, "--out", tmp_path / "out", status=2).err
    assert "in view in b.ts," in asked and "--face 1" in asked


def test_a_long_job_stops_at_the_first_video_that_raises_the_question(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduling, "_SHORT_WORK_S", 0)
    videos = swaying(tmp_path / "a.mp4", 0.6, LARGE), swaying(tmp_path / "b.mp4", 1, SMALL, LARGE)
    assert "in view in b.mp4," in cli("extract", *videos, *SHAPES, "--out", tmp_path / "out", status=2).err
    assert len(list(tmp_path.glob("out/cache/features/*/faces-*.npz"))) == 1
    assert "1 of 2" in cli("extract", *videos, *SHAPES, "--out", tmp_path / "out", "--face=1").err


def test_each_camera_has_its_own_answer(cli, tmp_path):
    swaying(tmp_path / "front.mp4", 1, SMALL, LARGE)
    swaying(tmp_path / "side.mp4", 1, (140, 200, 0.5), LARGE)
    (tmp_path / "recordings.csv").write_text(
        "recording,subject,video,video_side,video_side_offset,codes\nr1,s1,front.mp4,side.mp4,0,\n"
    )
    assert "face: {video: 1, video_side: 1}" in cli("extract", tmp_path, *SHAPES, status=2).err
    (tmp_path / "study.yaml").write_text("face: {video: 1, video_sid: 2}")
    assert "Did you mean 'video_side'" in cli("extract", tmp_path, *SHAPES, status=2).err
    (tmp_path / "study.yaml").write_text("face: {video: 1, video_side: 2}")
    cli("extract", tmp_path, *SHAPES)
    assert followed(tmp_path / "cache") == {"front.mp4": "left", "side.mp4": "right"}


@pytest.mark.parametrize("in_study", [True, False])
def test_a_run_follows_the_same_person_in_a_new_video(cli, tmp_path, in_study):
    study, run, cache = tmp_path / "study", tmp_path / "run", tmp_path / "new cache"
    for name in range(4):
        swaying(study / f"videos/{name}.mp4", 1, SMALL, (460 + name, 180, 0.7))
    write_study(study, "0123")
    (study / "study.yaml").write_text("face: 2" * in_study)
    options = ["--extract.streams=face_shape", "--protocol.refit=0", *["--extract.face=2"] * (not in_study)]
    cli(*arguments(study, run, *options))
    predict = "predict", run, swaying(tmp_path / "new.mp4", 1, SMALL, LARGE), "--cache", cache
    assert "In new, the child is taken to be face '2'" in cli(*predict, "--out", tmp_path / "a.csv").err
    assert followed(cache) == {"new.mp4": "right"}
    assert "is taken to be" not in cli(*predict, "--out", tmp_path / "b.csv", "--face", 1).err
    assert followed(cache) == {"new.mp4": "left"}
    cli("predict", run, study / "videos/0.mp4", "--cache", cache, "--out", tmp_path / "c.csv", "--face", 1)
    assert followed(cache)["0.mp4"] == ("right" if in_study else "left")
