"""A study is checked on load, and every fault names its recording before any training."""

import json
import shutil

import numpy as np
import pytest
from behaviour_studies import arguments, edit, write_study

from dyadscope.behaviour.loading import load_inputs, load_study
from dyadscope.behaviour.splitting import cross_validation, split_people
from dyadscope.errors import InputError


@pytest.fixture
def root(tmp_path):
    return write_study(tmp_path / "study")


def resave(change):
    return lambda root: np.save(root / "features/r2.npy", change(np.load(root / "features/r2.npy")))


def with_value(value, dtype):
    return resave(lambda values: np.where(np.arange(len(values))[:, None] == 9, value, values).astype(dtype))


def with_entry(**fields):
    return lambda root: edit(root, lambda database: database["r2"].update(fields))


def with_event(label, segment):
    return with_entry(annotations=[{"label": label, "segment": segment}])


def unnamed(root, database, number):
    (root / f"features/r{number}.npy").rename(root / f"features/r2_visit{number}.npy")
    return {key: value for key, value in database.pop(f"r{number}").items() if key != "subject"}


def second_coder(label, segment):
    document = {"database": {"r2": {"annotations": [{"label": label, "segment": segment}]}}}
    return lambda root: (root / "annotations_coder2.json").write_text(json.dumps(document))


def cut_short(root):
    path = root / "features/r2.npy"
    path.write_bytes(path.read_bytes()[:-100])


FAULTS = {
    "nan": (with_value(np.nan, np.float32), "step 9"),
    "infinite half": (with_value(-np.inf, np.float16), "step 9"),
    "cut": (cut_short, "cut short"),
    "empty": (lambda root: (root / "features/r2.npy").write_bytes(b""), "cut short"),
    "missing": (lambda root: (root / "features/r2.npy").unlink(), "missing"),
    "pickled": (resave(lambda values: values.astype(object)), "not a .npy array"),
    "other stride": (resave(lambda values: values[::2]), "feat_stride"),
    "transposed": (resave(np.transpose), "steps × channels"),
    "other width": (resave(lambda values: values[:, :3]), "3 channels"),
    "reversed": (with_event("look", [4, 3]), "reversed"),
    "milliseconds": (with_event("look", [3000, 4000]), "seconds"),
    "no number": (with_event("look", [1, None]), "number"),
    "other case": (with_event("Look", [1, 2]), "spelling"),
    "other width of letter": (with_event("ｌｏｏｋ.", [1, 2]), "spelling"),
    "unknown subset": (with_entry(subset="tset"), "Did you mean 'test'"),
    "Subject twice": (with_entry(Subject="child-r7"), "given twice"),
    "visits with no subject": (
        lambda root: edit(
            root, lambda all: all.update({f"r2_visit{n}": unnamed(root, all, n) for n in (1, 2)})
        ),
        "look like visits of one child",
    ),
    "second coder's spelling": (second_coder("Look", [1, 2]), "spelling"),
    "second coder's unit": (second_coder("look", [1000, 2000]), "second coder's look"),
    "both sides": (with_entry(subject="child-r7"), "both sides"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_training_before_it_starts(cli, root, tmp_path, fault):
    spoil, words = FAULTS[fault]
    spoil(root)
    message = cli(*arguments(root, tmp_path / "run"), status=2).err
    assert "r2" in message and words in message
    assert not (tmp_path / "run").exists()


def test_check_tells_every_problem_at_once(cli, root):
    (root / "features/r0.npy").unlink()
    edit(root, lambda database: database["r1"]["annotations"][2].update(segment=[9, 8]))
    cut_short(root)
    told = cli("check", root, status=2)
    assert all(place in told.err for place in ("r0.npy", "r1, event 3", "r2.npy"))
    assert "smile" in told.out


def test_an_accent_typed_in_two_ways_is_one_label(root):
    with_entry(annotations=[{"label": label, "segment": [1, 2]} for label in ("gaz\u00e9", "gaze\u0301")])(
        root
    )
    assert load_study(root).behaviours == ["gaz\u00e9", "look", "smile"]


def test_a_name_cannot_lead_out_of_the_study(cli, root):
    edit(root, lambda database: database.update({"../features/r1": database["r1"]}))
    assert "cannot hold a path" in cli("check", root, status=2).err


def test_a_recording_with_no_events_is_valid_but_one_never_coded_is_not_a_negative(root):
    edit(root, lambda database: (database["r0"].update(annotations=[]), database["r1"].pop("annotations")))
    people = split_people(load_study(root), 0.2, 0.25, 0).roles()
    assert "child-r0" in people and "child-r1" not in people


def test_the_studys_subsets_stand_and_validation_comes_from_training(root):
    split = split_people(load_study(root), 0.2, 0.25, 0)
    assert split.test == ("child-r5", "child-r6", "child-r7")
    assert len(split.val) == 1 and sorted(split.train + split.val) == [f"child-r{n}" for n in range(5)]


@pytest.mark.parametrize(("trains", "tests"), [("validation", "test"), ("training", "validation")])
def test_the_subset_names_of_thumos_and_activitynet(tmp_path, trains, tests):
    study = load_study(write_study(tmp_path, [(trains, 4), (tests, 2)]))
    assert split_people(study, 0.2, 0.25, 0).test == ("child-r4", "child-r5")


def test_without_subsets_people_are_split_whole(tmp_path):
    write_study(tmp_path, [(None, 12)])
    edit(
        tmp_path, lambda database: [entry.update(subject=n // 2) for n, entry in enumerate(database.values())]
    )
    split = split_people(load_study(tmp_path), 0.2, 0.25, 0)
    assert sorted(split.roles()) == list("012345") and split.train and split.val and split.test


def test_people_with_the_same_features_stay_on_one_side_of_every_split(tmp_path):
    write_study(tmp_path, [(None, 6)])
    shutil.copy(tmp_path / "features/r0.npy", tmp_path / "features/r1.npy")
    edit(tmp_path, lambda database: database.update(r1=database["r0"] | {"subject": "another"}))
    study = load_study(tmp_path)
    assert "r0, r1 are of different people, but have the same features" in study.notices[0]
    people = [item.person for item in study.recordings]
    assert people[0] == people[1] and len(set(people)) == 5


def test_one_video_under_two_people_cannot_cross_the_split(cli, root):
    shutil.rmtree(root / "features")
    (root / "videos").mkdir()
    for number in range(8):
        (root / f"videos/r{number}.MP4").write_bytes(b"%d" % (number % 7))
        (root / f"videos/r{number}.srt").write_text("subtitles")
    assert "r0, r7 are of different people, but have the same video" in cli("check", root, status=2).err


def test_inputs_load_whatever_is_wrong_with_the_codes(root):
    for fault in ("reversed", "unknown subset", "second coder's unit"):
        FAULTS[fault][0](root)
    assert [item.stored.steps for item in load_inputs(root).recordings] == list(range(120, 176, 7))
    cut_short(root)
    with pytest.raises(InputError, match=r"^[^\n]*r2.npy is cut short[^\n]*$"):
        load_inputs(root)


def test_cross_validation_tests_each_person_once(root):
    splits = cross_validation(load_study(root), 3, 0.2, 0)
    assert sorted(person for split in splits for person in split.test) == [f"child-r{n}" for n in range(8)]
    assert all(len(split.roles()) == 8 and split.val for split in splits)


def test_subject_and_family_are_found_under_their_usual_names(tmp_path):
    def rename(database):
        for entry in database.values():
            entry |= {"Child ID": entry.pop("subject"), "family_id": "F1", "id": 7}

    edit(write_study(tmp_path, [(None, 2)]), rename)
    people = [(item.subject, item.family) for item in load_study(tmp_path).recordings]
    assert people == [("child-r0", "F1"), ("child-r1", "F1")]


def test_thumos14_loads_as_actionformer_ships_it(tmp_path):
    def event(label, start, end):
        frames = [start * 30.0, end * 30.0]
        return {"label": label, "segment": [start, end], "segment(frames)": frames, "label_id": 7}

    names = {f"video_{side.lower()}_000005{n}": side for side in ("Validation", "Test") for n in (1, 2, 3)}
    events = [
        event("Diving", 1, 3),
        event("CliffDiving", 1, 3),
        event("Diving", 18, 25),
        event("Diving", 40, 44),
    ]
    database = {
        name: {"subset": side, "duration": 20.0, "fps": 30.0, "annotations": events}
        for name, side in names.items()
    }
    (tmp_path / "annotations.json").write_text(
        json.dumps({"version": "Thumos14-30fps", "database": database})
    )
    (tmp_path / "study.yaml").write_text("feat_stride: 4\nnum_frames: 16\n")
    (tmp_path / "features").mkdir()
    for seed, name in enumerate(names):
        np.save(
            tmp_path / "features" / f"{name}.npy", np.random.default_rng(seed).random((147, 4), np.float32)
        )

    study = load_study(tmp_path)
    assert study.recordings[0].coding.events.spans.tolist() == [[1, 3], [1, 3], [18, 20]]
    assert "Recording video_test_0000051: events past its 20 s: 1 clipped and 1 left out." in study.notices
    split = split_people(study, 0.3, 0.25, seed=0)
    assert {names[name] for name in split.train + split.val} == {"Validation"}
    assert sorted(split.test) == [name for name in names if "test" in name]
