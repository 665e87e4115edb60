"""A child is one person, however many visits they made."""

import json
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
from gaze_studies import QUICK, rows_of, two_groups, write_looks, write_rows, write_study

from experiments import api


def visits(each, counts=(1, 2, 4)):
    """Rows of participant, group and subject."""
    return [
        (f"{child}_visit{visit + 1}", group, child.upper() if visit % 2 else child)
        for number, (child, group) in enumerate(two_groups(each))
        for visit in range(counts[number % len(counts)])
    ]


def child_of(name):
    return name.partition("_")[0]


def train(cli, study, *options, status=0):
    places = ["--data.study", study, "--run_dir", study.with_name("run")]
    return cli("train-fxs", *places, *QUICK, "--jobs=1", *options, status=status)


@pytest.mark.parametrize("heading", ["subject", "Child ID"])
def test_check_counts_people_with_their_recordings(cli, tmp_path, heading):
    write_study(tmp_path, visits(10, [3]), f"participant,group,{heading}", seconds=4)
    printed = cli("check", tmp_path).out
    assert printed.count("10 (30 recordings)") == 2 and "Covariates" not in printed
    assert "14 people (42 recordings) to train, 2 (6 recordings) to validate and 4 (12 recordings)" in printed


def test_visits_stay_together_and_people_are_balanced(cli, tmp_path):
    study = write_study(tmp_path / "study", visits(8), "participant,group,subject", seconds=4)
    train(cli, study, "--evaluation.splits=3", "--evaluation.permutations=1")
    roles = defaultdict(set)
    for row in rows_of(tmp_path / "run/splits.csv"):
        roles[row["split"], child_of(row["participant"])].add(row["role"])
    assert all(len(own) == 1 for own in roles.values())
    assert Counter((role, child[:2]) for (_, child), (role,) in roles.items()) == {
        (role, group): 3 * count
        for role, count in [("train", 5), ("val", 1), ("test", 2)]
        for group in ("td", "as")
    }
    case = api.open_run(tmp_path / "run").metrics["cases"]["ASD"]
    assert (case["people"], case["recordings"]) == ({"case": 8, "control": 8}, {"case": 19, "control": 17})
    for split in range(3):
        path = tmp_path / f"run/fits/case-0-shuffle-1-split-{split}/outcome.json"
        tested = set(json.loads(path.read_text())["models"]["rnn"])
        children = set(map(child_of, tested))
        assert len(children) == 4 and tested == {name for name, *_ in visits(8) if child_of(name) in children}


def test_a_child_with_many_visits_counts_once_in_the_scores(cli, tmp_path):
    people = [(name, group, name, "test" if name[-1] in "45" else "train") for name, group in two_groups()]
    people += [(f"odd{visit}", "TD", "odd", "test") for visit in range(8)]
    study = write_study(tmp_path / "study", people, "participant,group,subject,split")
    for visit in range(8):  # a control who looks as the cases do
        write_looks(
            study / f"gaze/odd{visit}.csv", np.random.default_rng(visit).choice(["toy"] * 5 + ["away"], 100)
        )
    train(cli, study)
    scores = api.open_run(tmp_path / "run").metrics["cases"]["ASD"]["models"]["logistic"]
    assert scores["accuracy"]["value"] == pytest.approx(4 / 5)
    assert scores["specificity"]["value"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        (
            "subject",
            ["a,TD,kim", "b,ASD,Kim"],
            "subject kim is in more than one group: a is in TD and b is in ASD",
        ),
        ("subject", ["a,TD,kim", "b,ASD,"], "row 3: b has no subject"),
        ("subject", ["a,TD,007", "b,TD,7"], "Use one spelling"),
        ("subject,split", ["a,TD,kim,train", "b,TD,kim,test"], "kim is on both sides"),
        ("subjct", ["a,TD,kim", "b,ASD,lee"], "did you mean 'subject'"),
        ("sex", ["p01_visit1,TD,F", "P01_visit2,TD,F"], "p01_visit1 and P01_visit2 look like visits"),
        ("sex", ["sub-1_ses-1_et,TD,F", "sub-1_ses-2_et,TD,F"], "look like visits"),
        ("sex", ["kim-6mo,TD,F", "kim-12mo,TD,F"], "look like visits"),
        ("sex", ["c7T1,TD,F", "c7T2,TD,F"], "look like visits"),
    ],
)
def test_doubt_about_who_is_who_is_refused(cli, tmp_path, header, rows, message):
    people = [row.split(",") for row in rows]
    write_study(tmp_path, people, f"participant,group,{header}", seconds=1)
    assert message in cli("check", tmp_path, status=2).err


@pytest.mark.parametrize(
    "form",
    [
        *("T{v}_p00{c}", "p00{c}_{v}mo_gaze", "p00{c}_V{v}_ET", "p00{c}_{task}", "{task}_00{c}"),
        *("p00{c}_2024-0{v}-1{c}", "p00{c}_2024{v:02}1{c}", "p00{c}_rec{c}{v}", "p00{c}_{v}", "T{v}_{kid}"),
    ],
)
def test_names_that_share_a_childs_id_are_refused(cli, tmp_path, form):
    people = [
        (form.format(c=child, v=visit, task=task, kid="kim" + "aeiouy"[child]), "AB"[child % 2])
        for child in range(6)
        for visit, task in enumerate(["faces", "toys"], 1)
    ]
    write_study(tmp_path, people, seconds=1)
    assert f"{people[0][0]} and {people[1][0]} look like visits" in cli("check", tmp_path, status=2).err


@pytest.mark.parametrize(
    ("heading", "form"), [("Study ID", "10{}"), ("record_id", "{}"), ("GUID", "NDAR{}X"), ("Kind", "p0{}")]
)
def test_an_unused_column_of_recurring_ids_is_refused(cli, tmp_path, heading, form):
    people = [(f"rec{row}", "AB"[row // 6], row, form.format(row // 2)) for row in range(12)]
    write_study(tmp_path, people, f"participant,group,ID,{heading}", seconds=1)
    told = f"rec0 and rec1 look like visits of one child, by their {heading.lower()!r}"
    assert told in cli("check", tmp_path, status=2).err


@pytest.mark.parametrize(
    "form", ["{group}_{n:02}", "{group}_s{n}", "{n}_{group}", "{group}_T{n:02}", "site{site}_p{row}_6mo_et"]
)
def test_different_children_need_no_subject(cli, tmp_path, form):
    people = [
        (form.format(group=group, n=row // 2, row=row, site=row % 3), group, row % 3, 20 + row // 4)
        for row, group in enumerate(["ASD", "TD"] * 10)
    ]
    write_study(tmp_path, people, "participant,group,site_id,age", seconds=4)
    assert "different children" not in cli("check", tmp_path).err


@pytest.mark.parametrize("heading", ["household", "twin pair", "pair_id", "mom_id", "Sibling set"])
def test_relatives_are_known_under_usual_headings(cli, tmp_path, heading):
    people = [
        (f"p{row}", "AB"[row % 2], 1 + row // 4, family, "test" if row == 7 else "train")
        for row, family in enumerate(["Smith", "Jones", "Lee", "Khan"] * 2)
    ]
    write_study(tmp_path, people, f"participant,group,twin_id,{heading},split", seconds=1)
    assert "family khan is on both sides" in cli("check", tmp_path, status=2).err


@pytest.mark.parametrize(
    ("form", "known", "new"),
    [
        ("p{row:02}", ["T2_p01", "p01_12m", "p01_freeplay", "toys_p01_run2"], ["p011", "T1_p77", "q01_12m"]),
        ("T1_p{row:02}_faces", ["T2_p01_toys", "p01"], ["T1_p77_faces"]),
        ("{n}_{group}", ["1_TD_12m", "1_TD_toys"], ["1_FXS", "77_TD"]),
    ],
)
def test_predict_marks_a_trained_childs_new_visit(cli, tmp_path, form, known, new):
    people = [
        (form.format(row=row, n=row // 2, group=group), group, "train" if row < 10 else "test")
        for row, group in enumerate(["ASD", "TD"] * 7)
    ]
    train(cli, write_study(tmp_path / "study", people, "participant,group,split"))
    files = [tmp_path / f"{name}.csv" for name in known + new]
    for seed, file in enumerate(files):
        write_looks(file, np.random.default_rng(100 + seed).choice(["toy", "away"], 100))
    marks = {row["participant"]: row["trained_on"] for row in api.predict(tmp_path / "run", *files)}
    assert marks == dict.fromkeys(known, "yes") | dict.fromkeys(new, "no")


def test_names_that_may_be_visits_get_a_notice_which_a_subject_column_settles(cli, tmp_path):
    people = [*two_groups(4), ("f7a", "TD"), ("f7b", "TD")]
    write_study(tmp_path, people, seconds=4)
    assert "f7a and f7b count as different children" in cli("check", tmp_path).err
    write_rows(tmp_path / "participants.csv", "participant,group,subject", [(*one, one[0]) for one in people])
    assert "f7a" not in cli("check", tmp_path).err


def test_a_stored_run_goes_on_unless_its_people_have_changed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "stored/run-1", tmp_path / "copy"))
    run, before = api.open_run("fxs"), rows_of(Path("fxs/splits.csv"))
    run.write_manifest({key: value for key, value in run.manifest.items() if key != "predictor"})
    for name in ("metrics.json", "summary.txt", "predictions.csv", "splits.csv"):
        (run.folder / name).unlink()
    roster, command = (
        Path("gaze-study/participants.csv"),
        ["train-fxs", "--config=fxs/config.yaml", "--run_dir=fxs"],
    )
    listed = roster.read_text()
    paired = [(*row.values(), row["participant"].replace("4", "3")) for row in rows_of(roster)]
    write_rows(roster, "participant,group,subject", paired)
    assert "holds a different run" in cli(*command, status=2).err
    roster.write_text(listed)
    cli(*command, "--jobs=1")
    assert rows_of(Path("fxs/splits.csv")) == before


def test_two_children_of_one_dyad_stay_on_one_side_of_a_split(cli, tmp_path):
    people = [
        (f"p{n}", ("TD", "ASD")[n // 4], f"c{n}", f"d{n // 2}", ("train", "test")[n % 2]) for n in range(8)
    ]
    study = write_study(tmp_path / "study", people, "participant,group,subject,dyad_id,split")
    assert "on both sides of the split" in cli("check", study, status=2).err
