import json

import numpy as np
import pytest
from behaviour_studies import arguments
from videos import numbered, write_video

pytestmark = pytest.mark.usefixtures("models")

FACE = ("--streams", "face")


def video(path, frames=20):
    path.parent.mkdir(exist_ok=True)
    return write_video(path, [numbered(number) for number in range(frames)])


@pytest.fixture
def study(tmp_path):
    for name, frames in (("a", 25), ("b", 50), ("c", 75)):
        video(tmp_path / f"videos/{name}.mp4", frames)
    events = [{"label": "smile", "segment": [0.2, 0.6]}]
    database = {name: {"duration": seconds, "annotations": events} for seconds, name in enumerate("abc", 1)}
    (tmp_path / "annotations.json").write_text(json.dumps({"database": database}))
    return tmp_path


def cached(folder):
    return sorted(json.loads(path.read_text())["name"] for path in folder.glob("features/*/face-*.json"))


def test_loose_videos_give_one_file_each_with_the_streams_side_by_side(cli, tmp_path):
    (tmp_path / "bad.mp4").write_text("notes")
    inputs = tmp_path / "bad.mp4", video(tmp_path / "Zoë 1.v2.mp4")
    done = cli(
        "extract", *inputs, "--streams", "face", "rgb", "--step", 4, "--out", tmp_path / "out", status=2
    )
    assert "bad.mp4" in done.err and done.out.strip() == str(tmp_path / "out/Zoë 1.v2.npy")
    values = np.load(tmp_path / "out/Zoë 1.v2.npy")
    assert values.shape == (5, 1024 + 29) and values[:, :1024].any() and not values[:, 1024:].any()
    assert json.loads((tmp_path / "out/Zoë 1.v2.json").read_text())["settings"]["streams"] == ["rgb", "face"]


def test_nothing_of_the_users_is_written_over(cli, tmp_path):
    twins = video(tmp_path / "day1/a.mp4"), video(tmp_path / "day2/A.mp4")
    assert "2 videos are named a" in cli("extract", *twins, *FACE, "--out", tmp_path, status=2).err
    (tmp_path / "a.json").write_text('{"notes": 1}')
    assert "a.json already exists" in cli("extract", twins[0], *FACE, "--out", tmp_path, status=2).err
    assert (tmp_path / "a.json").read_text() == '{"notes": 1}'
    (tmp_path / "a.json").rename(tmp_path / "a.npy")
    assert "a.npy already exists" in cli("extract", twins[0], *FACE, "--out", tmp_path, status=2).err
    assert (tmp_path / "a.npy").read_text() == '{"notes": 1}'


def test_another_childs_video_of_the_same_name_replaces_nothing(cli, tmp_path):
    first, second = video(tmp_path / "child1/00000.mp4"), video(tmp_path / "child2/00000.mp4", 40)
    out = "--out", tmp_path / "f"
    cli("extract", first, *FACE, *out)
    assert "belongs to other inputs" in cli("extract", second, *FACE, *out, status=2).err
    assert len(np.load(tmp_path / "f/00000.npy")) == 3
    cli("extract", first, *FACE, "--step=4", *out)
    assert len(np.load(tmp_path / "f/00000.npy")) == 5


def test_a_studys_video_keeps_its_crop_and_cache(cli, study):
    document = json.loads((study / "annotations.json").read_text())
    document["database"]["b"]["crop"] = [8, 8, 64, 64]
    (study / "annotations.json").write_text(json.dumps(document))
    cli("extract", study, *FACE)
    assert "to extract" not in cli("extract", study / "videos/b.mp4", *FACE, "--out", study / "out").err
    assert json.loads((study / "out/b.json").read_text())["crop"] == [8, 8, 64, 64]


def test_copied_features_give_a_run_their_signature_and_predict_fills_the_named_cache(cli, tmp_path):
    study, run, cache = tmp_path / "study", tmp_path / "run", tmp_path / "my cache"
    videos = [video(tmp_path / f"{number}.mp4", 50 + number) for number in range(5)]
    events = [{"label": "smile", "segment": [0.3, 1.0]}]
    database = {path.stem: {"duration": 2.1, "annotations": events} for path in videos}
    cli("extract", *videos, *FACE, "--out", study / "features", "--cache", tmp_path / "first")
    (study / "annotations.json").write_text(
        json.dumps({"database": database, "fps": 25, "feat_stride": 8, "num_frames": 8})
    )
    cli(*arguments(study, run, "--protocol.refit=0"))

    command = "predict", run, videos[0], "--out", tmp_path / "out.json", "--cache", cache
    assert "to extract" in cli(*command).err and cached(cache) == ["0.mp4"]
    assert "to extract" not in cli(*command).err

    cli("extract", videos[1], *FACE, "--fps=24", "--out", study / "features", "--cache", cache)
    assert "the grid of face" in cli(*arguments(study, tmp_path / "mixed"), status=2).err


def test_shards_cover_a_study_once(cli, study):
    cli("extract", study, *FACE, "--shard", "1/2")
    assert cached(study / "cache") == ["b.mp4"]
    assert "2 of 2" in cli("extract", study, *FACE, "--shard", "0/2").err
    assert "to extract" not in cli("extract", study, *FACE).err


def test_a_wrong_or_broken_video_in_a_study_is_named_and_the_rest_are_done(cli, study):
    video(study / "videos/c.mp4", 30)
    (study / "videos/a.mp4").write_bytes((study / "videos/a.mp4").read_bytes()[:900])
    message = cli("extract", study, *FACE, "--out", study / "elsewhere", status=2).err
    assert "a.mp4 is cut short" in message and "the study says 3 s" in message
    assert "b.mp4" in cached(study / "elsewhere")


def test_missing_weights_are_named_with_their_url_and_folder(cli, study, monkeypatch):
    monkeypatch.setenv("DYADSCOPE_MODELS", str(study))
    message = cli("extract", study, "--streams", "flow", status=2).err
    assert "/models/flow_imagenet.pt" in message and f"in {study}" in message
