import pytest
from gaze_studies import two_groups, write_looks, write_rows, write_study

from dyadscope.errors import InputError
from dyadscope.gaze.loading import load_study


def test_check_tells_every_problem_at_once(cli, tmp_path):
    write_study(tmp_path, two_groups(4), settings="control: TD\nsimulatd: true\n", seconds=2)
    (tmp_path / "gaze" / "td1.csv").unlink()
    (tmp_path / "gaze" / "td2.csv").write_text("time_s,x,y\n0,1,1\n0.02,far,1\n")
    with (tmp_path / "participants.csv").open("a") as file:
        file.write("TD0,TD\nlate,\n")
    printed = cli("check", tmp_path, status=2)
    for message in [
        "Did you mean 'simulated'",
        "row 3, td1: there is no file",
        "td2.csv, row 3",
        "row 10: TD0 is listed twice",
        "late has no group",
    ]:
        assert message in printed.err


def test_check_sums_up_a_sound_study(cli, tmp_path):
    write_study(tmp_path, two_groups(10), seconds=4)
    (tmp_path / "gaze" / "td1.csv").write_bytes((tmp_path / "gaze" / "td0.csv").read_bytes())
    write_looks(tmp_path / "gaze" / "forgotten.csv", ["toy"] * 5)
    printed = cli("check", tmp_path)
    assert "Nobody in participants.csv owns gaze/forgotten.csv" in printed.err
    assert "Regions: away, face, toy." in printed.out
    assert "ASD against TD: 14 people to train, 2 to validate and 4 to test." in printed.out
    assert "td0, td1 are of different people, but have the same gaze" in printed.err


def test_a_copied_file_is_never_on_two_sides(tmp_path):
    people = [(*person, "b" if person[0] in ("td1", "td2") else "") for person in two_groups(4)]
    write_study(tmp_path, people, "participant,group,family", seconds=4)
    (tmp_path / "gaze/td1.csv").write_bytes((tmp_path / "gaze/td0.csv").read_bytes())
    for name in ("asd0", "asd1"):  # one unbroken look is no sign of a copy
        write_looks(tmp_path / f"gaze/{name}.csv", ["toy"] * 20)
    families = load_study(tmp_path).families()
    assert families["td0"] == families["td1"] == families["td2"] and len(set(families.values())) == 6
    sided = [(*person, "test" if person[0] == "td1" else "train") for person in two_groups(4)]
    write_rows(tmp_path / "participants.csv", "participant,group,split", sided)
    with pytest.raises(InputError, match=r"td0, td1 .* have the same gaze, on both sides"):
        load_study(tmp_path)


def test_ids_stay_text_and_letter_case_does_not_matter(tmp_path):
    write_study(tmp_path, [("007", "TD"), ("NA", "td"), ("Zoë", "ASD")], settings="control: Td", seconds=1)
    (tmp_path / "gaze" / "Zoë.csv").rename(tmp_path / "gaze" / "zoe\u0308.CSV")
    study = load_study(tmp_path)
    assert study.labels(study.cases[0]) == {"007": False, "NA": False, "Zoë": True}


def test_participants_may_share_a_file(tmp_path):
    write_study(tmp_path, [("a", "TD"), ("b", "ASD")], seconds=1)
    rows = [(name, step / 5, region) for name, region in [("a", "toy"), ("b", "face")] for step in range(3)]
    for name in "ab":
        (tmp_path / "gaze" / f"{name}.csv").unlink()
    write_rows(tmp_path / "gaze" / "everyone.csv", "participant,time_s,region", rows)
    assert [one.region_names for one in load_study(tmp_path).sequences.values()] == [("toy",), ("face",)]

    write_rows(tmp_path / "gaze" / "a.csv", "participant,time_s,region", rows[3:])
    with pytest.raises(InputError, match="holds the gaze of b"):
        load_study(tmp_path)


def test_a_column_map_reads_any_table(tmp_path):
    write_study(
        tmp_path,
        [("a", "TD"), ("b", "ASD")],
        settings="control: TD\ncolumns: {time: t, region: AOI}\nunit: ms",
    )
    for name in "ab":
        write_rows(tmp_path / "gaze" / f"{name}.csv", "AOI,t", [(name, 100 * step) for step in range(30)])
    assert [one.seconds for one in load_study(tmp_path).sequences.values()] == [3, 3]


def test_a_case_can_be_limited_by_a_covariate(tmp_path):
    people = [("cf", "DD", "F"), ("cm", "DD", "M"), ("xf", "FXS", "f"), ("xm", "FXS", "M")]
    settings = """
control: DD
cases:
  FXS-F: {group: FXS, only: {sex: F}}
  FXS-M: {group: FXS, only: {Sex: M}, all_controls: true}
"""
    study = load_study(write_study(tmp_path, people, "participant,group,sex", settings, seconds=1))
    assert {case.name: study.labels(case) for case in study.cases} == {
        "FXS-F": {"cf": False, "xf": True},
        "FXS-M": {"cf": False, "cm": False, "xm": True},
    }


@pytest.mark.parametrize(
    ("header", "extra", "settings", "message"),
    [
        ("sex", "FM", "", "name the control group"),
        ("sex", "FM", "control: TDD", "Did you mean 'TD'"),
        ("sex", "FM", "control: TD\ncases: {ASD: {only: {sx: F}}}", "Did you mean 'sex'"),
        ("split", ["train", ""], "control: TD", "Write train, val or test"),
        ("split,family", ["train,1", "test,1"], "control: TD", "family 1 is on both sides"),
    ],
)
def test_a_mistake_is_named(tmp_path, header, extra, settings, message):
    people = [("a", "TD", extra[0]), ("b", "ASD", extra[1])]
    with pytest.raises(InputError, match=message):
        load_study(write_study(tmp_path, people, f"participant,group,{header}", settings, seconds=1))


def test_a_study_with_two_kinds_of_gaze_is_refused(cli, tmp_path):
    write_study(tmp_path, two_groups(3), seconds=1, points=True)
    write_looks(tmp_path / "gaze" / "td0.csv", ["toy"] * 5)
    assert "td0 has only regions" in cli("check", tmp_path, status=2).err


@pytest.mark.parametrize(("name", "people"), [("autism-gaze", 51), ("reading-gaze", 124)])
def test_real_studies_load(reference, name, people):
    assert len(load_study(reference / "data" / name).participants) == people


def test_regions_that_differ_by_a_slip_are_refused_and_na_is_told_of(tmp_path):
    write_study(tmp_path, [("a", "TD"), ("b", "ASD")], settings="control: TD\ncases: [asd]", seconds=1)
    write_looks(tmp_path / "gaze" / "a.csv", ["left eye", "NA", "A+", "A-", "1_11", "11_1"])
    assert "NA is read as the name of a region" in load_study(tmp_path).notices[0]
    write_looks(tmp_path / "gaze" / "b.csv", ["LeftEye"] * 5)
    with pytest.raises(InputError, match=r"'left eye' \(in the gaze of a\) and 'lefteye'"):
        load_study(tmp_path)


def test_check_names_whom_no_case_takes_in_and_gaze_in_other_units(cli, tmp_path):
    people = [(name, group, "female" if name == "asd0" else "F") for name, group in two_groups(5)]
    settings = "control: TD\ncases: {ASD: {only: {sex: F}}}"
    write_study(tmp_path, people, "participant,group,sex", settings, seconds=2, points=True)
    write_rows(tmp_path / "gaze" / "td0.csv", "time_s,x,y", [(n / 50, 0.4 + n / 1e4, 0.5) for n in range(99)])
    printed = cli("check", tmp_path)
    assert "takes in asd0." in printed.err and "another scale for td0." in printed.err
    assert "Covariates, checked as confounds: sex." in printed.out
