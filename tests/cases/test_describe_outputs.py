"""`describe` replaces only its own, unedited description of the same study."""

import pytest
from gaze_faces import write_interview
from gaze_studies import rows_of, two_groups, write_rows, write_study


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("name", ["regions.csv", "report.html"])
def test_an_edited_file_is_kept_with_the_rest_of_its_description(cli, tmp_path, name):
    study, out = write_study(tmp_path / "study", two_groups(1), seconds=2), tmp_path / "out"
    cli("describe", study, "--out", out)
    (out / name).write_text("my notes")
    before = contents(out)
    write_study(study, two_groups(2), seconds=2)
    assert name in cli("describe", study, "--out", out, status=2).err
    assert contents(out) == before


def test_another_studys_description_is_kept(cli, tmp_path):
    first, second = (write_study(tmp_path / lab / "study", two_groups(1), seconds=2) for lab in "ab")
    cli("describe", first, "--out", tmp_path / "out")
    assert "other inputs" in cli("describe", second, "--out", tmp_path / "out", status=2).err


def test_someone_who_left_loses_their_picture_and_a_users_own_picture_stays(cli, tmp_path):
    study, out = tmp_path / "study", tmp_path / "out"
    people = [("a", "TD"), ("b", "ASD"), ("c", "ASD")]
    for (name, _), region in zip(people, ("nose", "jaw", "mouth"), strict=True):
        write_interview(study, name, [region] * 5)
    (study / "study.yaml").write_text("control: TD\nvideo_size: [640, 480]")
    write_rows(study / "participants.csv", "participant,group", people)
    cli("describe", study, "--out", out, "--frames", 1)
    (out / "alignment" / "poster.jpg").write_text("mine")
    write_rows(study / "participants.csv", "participant,group", people[:2])
    cli("describe", study, "--out", out, "--frames", 1)
    assert sorted(path.stem for path in (out / "alignment").iterdir()) == ["a", "b", "poster"]
    assert len(rows_of(out / "quality.csv")) == 2
