"""Gaze `predict` marks the people that the run trained on, and replaces only its own table."""

import shutil
from pathlib import Path

import pytest
from gaze_faces import write_interview
from gaze_studies import QUICK, rows_of, two_groups, write_looks, write_rows, write_study

from experiments import api
from experiments.cli import main


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Children 0 to 2 of each group train, 3 validates, and 4 is tested."""
    roles = ["train", "train", "train", "val", "test"] * 2
    people = [
        (f"{child}_visit1", group, child, "lee" if child == "td1" else "", role)
        for (child, group), role in zip(two_groups(5), roles, strict=True)
    ]
    study = write_study(
        tmp_path_factory.mktemp("gaze") / "study", people, "participant,group,subject,family,split"
    )
    assert main(["train-fxs", f"--data.study={study}", f"--run_dir={study.parent / 'run'}", *QUICK]) == 0
    return study.parent / "run"


def newcomer(folder, name, length=100):
    write_looks(folder / f"{name}.csv", (["toy", "face", "face"] * length)[:length])
    return folder / f"{name}.csv"


def test_the_studys_own_people_are_marked_unless_they_were_only_tested(cli, run, tmp_path):
    printed = cli("predict", run, run.parent / "study", "--out", tmp_path / "out.csv")
    assert "trained or validated on 8 of these 10" in printed.err
    for rows in (rows_of(tmp_path / "out.csv"), api.predict(run, run.parent / "study")):
        assert [dict(row)["trained_on"] for row in rows] == (["yes"] * 4 + ["no"]) * 2


def test_other_visits_relatives_and_renamed_copies_are_marked(run, tmp_path):
    people = [("again", "TD0", ""), ("sister", "sue", "Lee"), ("stranger", "sam", ""), ("copy", "cy", "")]
    write_rows(tmp_path / "new/participants.csv", "participant,child ID,family", people)
    for name, *_ in people:
        newcomer(tmp_path / "new/gaze", name)
    shutil.copy(run.parent / "study/gaze/asd0_visit1.csv", tmp_path / "new/gaze/copy.csv")
    loose = [newcomer(tmp_path, name) for name in ("asd3_visit2", "asd4_visit2")]
    marked = {
        row["participant"] for row in api.predict(run, tmp_path / "new", *loose) if row["trained_on"] == "yes"
    }
    assert marked == {"again", "sister", "copy", "asd3_visit2"}


def test_a_stored_run_knows_its_people_from_its_splits(cli, tmp_path):
    sample = Path(__file__).parents[1] / "stored/run-1"
    files = sample / "gaze-study/gaze/asd1.csv", newcomer(tmp_path, "new")
    assert "on 1 of these 2" in cli("predict", sample / "fxs", *files, "--out", tmp_path / "out.csv").err
    assert [row["trained_on"] for row in rows_of(tmp_path / "out.csv")] == ["yes", "no"]


def test_a_newcomer_needs_the_calibration_that_the_study_had(cli, tmp_path):
    study, looks = tmp_path / "study", ["left eye", "nose", "mouth", "nose", "nose", "mouth", "left eye"] * 4
    for number, (name, _) in enumerate(two_groups(3)):
        write_interview(study, name, looks[number:])
    write_rows(study / "participants.csv", "participant,group", two_groups(3))
    (study / "study.yaml").write_text("control: TD\nvideo_size: [640, 480]")
    corners = [(240, 60, 0, 0), (1520, 60, 640, 0), (240, 1020, 0, 480), (1520, 1020, 640, 480)]
    write_rows(study / "calibration.csv", "screen_x,screen_y,video_x,video_y", corners)
    run = tmp_path / "run"
    cli("train-fxs", "--data.study", study, "--run_dir", run, *QUICK, "--evaluation.splits=1")
    write_interview(tmp_path, "new", looks[::-1])
    files = [tmp_path / "gaze/new.tsv", tmp_path / "landmarks/new.csv"]
    with pytest.raises(api.InputError, match="with its calibration"):
        api.predict(run, *files, cache=tmp_path / "cache")
    [row] = api.predict(run, *files, study / "calibration.csv", cache=tmp_path / "cache")
    assert row["predicted"] in ("TD", "ASD")


def test_a_table_is_replaced_only_if_unedited_and_of_the_same_people(cli, run, tmp_path):
    first, second, out = newcomer(tmp_path, "a"), newcomer(tmp_path, "b"), tmp_path / "out.csv"
    assert "trained or validated" not in cli("predict", run, first, "--out", out).err
    assert "other inputs" in cli("predict", run, second, "--out", out, status=2).err
    namesake = newcomer(tmp_path / "elsewhere", "a", 120)
    assert "other inputs" in cli("predict", run, namesake, "--out", out, status=2).err
    cli("predict", run, first, second, "--out", out)
    assert [row["participant"] for row in rows_of(out)] == ["a", "b"]
    out.write_bytes(edited := out.read_bytes().replace(b",no", b",seen twice", 1))
    assert "edited since" in cli("predict", run, first, second, "--out", out, status=2).err
    assert out.read_bytes() == edited
