import pytest
from gaze_faces import write_interview
from gaze_studies import two_groups, write_rows, write_study

from dyadscope.errors import InputError
from dyadscope.gaze.layouts import study_files as sources
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.prediction_inputs import load_prediction_inputs
from dyadscope.io.study_settings import Settings

SIZE = Settings("run", {"video_size": "640x480"})


@pytest.fixture
def study(tmp_path):
    for name, look in (("007", "nose"), ("Zoë", "jaw")):
        write_interview(tmp_path, name, [look] * 5)
    write_rows(tmp_path / "participants.csv", "participant,group", [("007", "TD"), ("Zoë", "ASD")])
    (tmp_path / "study.yaml").write_text("control: TD\nvideo_size: 640, 480")
    return tmp_path


def test_names_in_any_case_and_other_programs_leftovers_change_nothing(study):
    clean = load_study(study)
    (study / "landmarks").rename(study / "Landmark")
    (study / "participants.csv").rename(study / "Participants.CSV")
    (study / "gaze" / "007.tsv").rename(study / "gaze" / "Project Recording 1.TSV")
    for name in ("gaze/._Zoë.tsv", "gaze/~$Zoë.xlsx", "gaze/notes.txt", "Landmark/._007.csv"):
        (study / name).write_bytes(b"\0\5\26\7")
    varied = load_study(study)
    assert varied.fingerprint() == clean.fingerprint()
    assert varied.notices == ("Nobody in participants.csv owns gaze/notes.txt.",)


def test_a_folder_with_nothing_to_read_is_not_passed_over(study):
    (study / "videos" / "007").mkdir(parents=True)
    with pytest.raises(InputError, match="videos holds no file"):
        load_study(study)


def test_a_cause_that_everyone_shares_is_told_once(study):
    (study / "study.yaml").write_text("control: TD")
    with pytest.raises(InputError, match=r"^[^\n]*007: nothing gives the video's size.* holds for Zoë.$"):
        load_study(study)


def test_zeros_that_a_spreadsheet_dropped_are_named(study):
    write_rows(study / "participants.csv", "participant,group", [("7", "TD"), ("Zoë", "ASD")])
    with pytest.raises(InputError, match=r"Did you mean '007'\? Spreadsheets"):
        load_study(study)


def test_a_retake_in_a_file_of_its_own_is_chosen_by_name(tmp_path):
    write_study(tmp_path, [("a", "TD"), ("b", "ASD")], seconds=1)
    (tmp_path / "gaze" / "a.csv").unlink()
    for take in ("first", "second"):
        rows = [("a", take, step / 5, take) for step in range(5)]
        write_rows(tmp_path / "gaze" / f"{take}.csv", "participant,recording,time_s,region", rows)
    with pytest.raises(InputError, match=r"both .*first.csv and .*second.csv"):
        load_study(tmp_path)
    people = [("a", "TD", "Second"), ("b", "ASD", "")]
    write_rows(tmp_path / "participants.csv", "participant,group,recording", people)
    assert load_study(tmp_path).sequences["a"].region_names == ("second",)


def test_a_faulty_shared_file_is_read_and_told_once(tmp_path, monkeypatch):
    write_study(tmp_path, two_groups(3), seconds=1)
    for path in tmp_path.glob("gaze/*"):
        path.unlink()
    write_rows(tmp_path / "gaze" / "all.csv", "participant,time_s,region", [("td0", "soon", "toy")])
    read, paths = sources.read_gaze, []
    monkeypatch.setattr(sources, "read_gaze", lambda path, mapping: paths.append(path) or read(path, mapping))
    with pytest.raises(InputError) as error:
        load_study(tmp_path)
    assert len(paths) == str(error.value).count("'soon'") == 1


def test_loose_files_pair_by_the_name_inside_or_outside_and_none_is_ignored(study, tmp_path):
    for kind, suffix in (("gaze", "tsv"), ("landmarks", "csv")):
        (study / kind / f"007.{suffix}").rename(study / kind / f"monday.{suffix}")
    files = sorted([*study.glob("gaze/*"), *study.glob("landmarks/*")])
    people = load_prediction_inputs(files, SIZE, tmp_path / "cache")
    assert {one.name: set(one.sequence.regions) for one in people} == {"007": {1}, "Zoë": {5}}
    stray = files.pop().rename(study / "tuesday.csv")
    with pytest.raises(InputError, match=r"tuesday.csv pairs with no gaze file"):
        load_prediction_inputs([*files, stray], SIZE, tmp_path / "cache")
