"""The face, the gaze and the video are on one clock."""

import numpy as np
import pytest
from gaze_faces import write_interview, write_openface
from gaze_studies import rows_of, write_rows

videos = pytest.importorskip("videos")

EVEN = np.arange(150) / 25


def write_study(root, shown, seen=None, stamp=0.04, suffix=".mp4", gaze_s=6):
    """The face jumps at 2 s, and the gaze follows its nose. OpenFace saw frames at `seen`, or at `shown`."""
    write_rows(root / "participants.csv", "participant,group", [("a", "TD"), ("b", "ASD")])
    (root / "study.yaml").write_text("control: TD\nvideo_on_screen: same")
    (root / "videos").mkdir(exist_ok=True)
    for shift, name in enumerate("ab"):
        frames = [videos.numbered(number) for number in range(len(shown))]
        videos.write_video(root / "videos" / f"{name}{suffix}", frames, times=list(shown))
        times = shown if seen is None else seen
        faces = [(frame, 0, (100 if time < 2 else 400, 100)) for frame, time in enumerate(times)]
        write_openface(root / "landmarks" / f"{name}.csv", faces, stamp)
        rows = [(n / 50, 100 if n < 100 else 400, 104 + shift) for n in range(50 * gaze_s)]
        write_rows(root / "gaze" / f"{name}.csv", "time_s,x,y", rows)
    return root


def looks(cli, study):
    cli("describe", study, "--out", study / "out", "--frames", 0)
    return [row["region"] for row in rows_of(study / "out" / "looks.csv") if row["participant"] == "a"]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
@pytest.mark.parametrize("shown", [np.r_[EVEN[:50], EVEN[50:145:4], EVEN[145:]], np.r_[EVEN[:10], EVEN[45:]]])
def test_openface_rows_take_the_times_of_uneven_or_dropped_frames(cli, tmp_path, shown, suffix):
    study = write_study(tmp_path, shown, stamp=6 / len(shown), suffix=suffix)
    assert looks(cli, study) == ["nose"] * 30


def test_landmarks_that_were_cached_without_the_video_are_timed_again_with_it(cli, tmp_path):
    shown = np.r_[EVEN[:10], EVEN[45:]]
    study = write_study(tmp_path, shown, stamp=6 / len(shown))
    (study / "study.yaml").write_text(f"control: TD\nvideo_on_screen: same\nvideo_fps: {len(shown) / 6}")
    (study / "videos").rename(study / "aside")
    assert "outside" in looks(cli, study)
    (study / "aside").rename(study / "videos")
    assert looks(cli, study) == ["nose"] * 30


@pytest.mark.parametrize("fps", [10, 50])
def test_openface_on_a_copy_at_another_rate_keeps_its_own_timestamps(cli, tmp_path, fps):
    assert looks(cli, write_study(tmp_path, EVEN, np.arange(6 * fps) / fps, 1 / fps)) == ["nose"] * 30


def test_landmarks_of_a_longer_video_are_refused(cli, tmp_path):
    study = write_study(tmp_path, EVEN, np.arange(250) / 25)
    assert "runs to frame 250, and does not fit" in cli("check", study, status=2).err


def test_a_start_that_is_only_assumed_is_told(cli, tmp_path):
    printed = cli(
        "describe", write_study(tmp_path, EVEN, gaze_s=7), "--out", tmp_path / "out", "--frames", 0
    ).out
    assert "`offset`" in printed and "a (7.0 s of gaze for 6.0 s of video)" in printed


def test_gaze_after_the_video_has_left_the_screen_is_no_look_at_it(cli, tmp_path):
    write_rows(tmp_path / "participants.csv", "participant,group", [("a", "TD"), ("b", "ASD")])
    (tmp_path / "study.yaml").write_text("control: TD\nvideo_size: [640, 480]")
    write_interview(tmp_path, "a", ["nose"] * 20)
    write_interview(tmp_path, "b", ["jaw"] * 20)
    lines = (export := tmp_path / "gaze" / "a.tsv").read_text().splitlines(keepends=True)
    export.write_text("".join([*lines[:-120], *(line.replace("a.mp4", "end.png") for line in lines[-120:])]))
    assert looks(cli, tmp_path) == ["nose"] * 15
