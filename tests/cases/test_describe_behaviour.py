"""`describe` on behaviour studies that nobody has coded yet."""

import csv
import json

import behaviour_studies
import numpy as np
import pytest
from portraits import LARGE, SMALL, swaying
from videos import SOUND_RATE, click, numbered, write_video

from dyadscope.features import scheduling


def described(cli, study, *options, status=0):
    done = cli("describe", study, "--out", study / "out", *options, status=status)
    with (study / "out/quality.csv").open() as file:
        done.rows = {row["file"]: row for row in csv.DictReader(file)}
    return done


def test_faces_blank_time_and_sound_before_and_after_the_answer(models, cli, tmp_path, monkeypatch):
    hiss = np.random.default_rng(0).normal(0, 0.001, SOUND_RATE)
    swaying(tmp_path / "both.mp4", 1, SMALL, LARGE, sound=click(0.41, 1) + hiss)
    swaying(tmp_path / "adult.mp4", 1, LARGE)
    write_video(tmp_path / "dark.mp4", [numbered(1) * (frame < 10) for frame in range(20)])
    rows = "".join(f"{name},s{name},{name}.mp4,\n" for name in ("both", "adult", "dark"))
    (tmp_path / "recordings.csv").write_text(f"recording,subject,video,codes\n{rows}")

    first = described(cli, tmp_path)
    assert first.out.startswith("More than one person") and str(tmp_path / "out/which-face.jpg") in first.out
    assert [path.name for path in (tmp_path / "out").rglob("*.jpg")] == ["which-face.jpg"]
    assert {(row["face"], row["child_seen"]) for row in first.rows.values()} == {("not said", "")}
    assert [float(row["blank"]) for row in first.rows.values()] == [0, 0, 0.5]
    assert [float(row["sound"]) for row in first.rows.values()] == [1, 0, 0]
    assert float(first.rows["both.mp4"]["above_background"]) == pytest.approx(0.08, abs=0.041)

    monkeypatch.setattr(scheduling, "fill", None)
    (tmp_path / "study.yaml").write_text("face: 1")
    second = described(cli, tmp_path, "--frames=2")
    shares = [[float(row[f"{who}_seen"]) for who in ("child", "adult")] for row in second.rows.values()]
    assert shares == [[1, 1], [0, 1], [0, 0]]
    assert sorted(path.stem for path in (tmp_path / "out").rglob("*.jpg")) == ["adult", "both", "dark"]
    page = (tmp_path / "out/report.html").read_text()
    for text in (page, second.out):
        assert text.index("less than half of the time: adult.mp4, dark.mp4") < text.index("Each file")
    assert "<img" not in page
    cli("extract", tmp_path)

    (tmp_path / "dark.mp4").unlink()
    assert list(described(cli, tmp_path, "--frames=0", status=2).rows) == ["both.mp4", "adult.mp4"]
    assert not list((tmp_path / "out").rglob("*.jpg"))


def test_sound_alone_and_the_features_made_from_it(models, cli, tmp_path):
    (tmp_path / "audio").mkdir()
    sound = np.random.default_rng(0).normal(0, 0.001, 12 * SOUND_RATE) * (
        np.arange(12 * SOUND_RATE) < 6 * SOUND_RATE
    )
    write_video(tmp_path / "audio/a.mkv", [numbered(0)] * 12, fps=1, sound=sound, sound_codec="pcm_s16le")
    (tmp_path / "annotations.json").write_text(json.dumps({"database": {"a": {"duration": 12}}}))
    done = described(cli, tmp_path)
    assert "very quiet: a.mkv" in done.out and "muted for over" in done.out and "child seen" not in done.out
    assert float(done.rows["a.mkv"]["loud_db"]) == pytest.approx(-64, abs=2)  # the part below 8 kHz
    assert float(done.rows["a.mkv"]["sound"]) == pytest.approx(0.5, abs=0.01)

    cli("extract", tmp_path / "audio/a.mkv", "--streams=sound_spectrum", "--out", tmp_path / "features")
    assert float(described(cli, tmp_path).rows["a.npy"]["sound"]) == pytest.approx(0.5, abs=0.01)


def test_ready_made_features_give_their_empty_time(cli, tmp_path):
    study = behaviour_studies.write_study(tmp_path / "study")
    values = np.load(path := study / "features/r0.npy")
    values[: len(values) // 4] = 0
    np.save(path, values)
    done = described(cli, study)
    assert float(done.rows["r0.npy"]["blank"]) == pytest.approx(0.25, abs=0.01)
    assert "Ready-made features do not say" in done.out and done.rows["r1.npy"]["child_seen"] == ""
