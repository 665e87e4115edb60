import base64
import re
from xml.etree import ElementTree

from gaze_faces import write_interview
from gaze_studies import rows_of, two_groups, write_rows, write_study


def test_tables_hold_what_was_scripted_and_each_participant_gets_a_picture(cli, tmp_path):
    study, out = tmp_path / "study", tmp_path / "out"
    write_interview(study, "a", ["nose", "nose", "mouth", None, "outside"] * 4)
    write_interview(study, "<b>", ["jaw"] * 10)
    write_rows(study / "participants.csv", "participant,group", [("a", "TD"), ("<b>", "=ASD")])
    (study / "study.yaml").write_text("control: TD\nvideo_size: [640, 480]")
    cli("describe", study, "--out", out, "--frames", 2)

    def table(name):
        return [list(row.values())[2:] for row in rows_of(out / f"{name}.csv") if row["participant"] == "a"]

    assert table("looks")[2:5] == [["0.4", "mouth", ""], ["0.6", "", "lost"], ["0.8", "outside", ""]]
    assert table("regions")[:3] == [
        ["outside", "0.8", "0.25"],
        ["nose", "1.6", "0.5"],
        ["left eye", "0.0", "0.0"],
    ]
    moves = [row for row in table("transitions") if row[2] != "0"]
    assert moves == [["outside", "nose", "3"], ["nose", "nose", "4"], ["nose", "mouth", "4"]]
    assert table("entropy")[-1] == ["12", ""]
    assert table("quality")[0][:2] == ["4.0", "3.2"]
    assert rows_of(out / "quality.csv")[0]["group"] == "'=ASD"
    page = (out / "report.html").read_text()
    assert page.count("<img") == 4 and "<b>" not in page
    assert sorted(path.name for path in (out / "alignment").iterdir()) == ["%3Cb%3E.jpg", "a.jpg"]


def test_a_study_of_points_gets_its_quality(cli, tmp_path):
    study = write_study(tmp_path / "study", two_groups(2), seconds=2, points=True)
    cli("describe", study, "--out", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").glob("*.csv")] == ["quality.csv"]
    assert "has no regions" in (tmp_path / "out" / "report.html").read_text()


def test_another_labs_names_stay_text_and_inside_the_folder(cli, tmp_path):
    study, out = tmp_path / "study", tmp_path / "deep" / "out"
    names = {"a／..／..／..／x": "$\\frac{$", "Zoë": "_a\x0b</text><script>"}  # the first folds to a path
    for name in names:
        write_interview(study, name, ["nose"] * 5)
    write_rows(
        study / "participants.csv",
        "participant,group",
        zip(["a/../../../x", "Zoë"], names.values(), strict=True),
    )
    (study / "study.yaml").write_text("control: $\\frac{$\nvideo_size: [640, 480]")
    cli("describe", study, "--out", out, "--frames", 1)
    assert sorted(path.name for path in tmp_path.rglob("*.jpg")) == ["Zoë.jpg", "a%2F..%2F..%2F..%2Fx.jpg"]
    page = (out / "report.html").read_text()
    assert "<script>" not in page
    for picture in re.findall('base64,([^"]+)', page):
        assert "$\\frac{$" in "".join(ElementTree.fromstring(base64.b64decode(picture)).itertext())

    cli("describe", study, "--out", out, "--frames", 0)
    assert not list(out.rglob("*.jpg"))
