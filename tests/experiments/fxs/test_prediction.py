import shutil
import subprocess
import sys
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from gaze_faces import write_interview
from gaze_studies import QUICK, rows_of, two_groups, write_looks, write_rows, write_study

from dyadscope.runs import Run
from experiments.cli import main


def trained(study, *options):
    run = study.with_name("run")
    arguments = ["--data.study", study, "--run_dir", run, *QUICK, "--jobs=1", "--model.lr=0.03", *options]
    assert main(["train-fxs", *map(str, arguments)]) == 0
    return run


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    people = [(name, group, "F") for name, group in two_groups()]
    settings = "control: TD\ncases: {girls: {group: ASD, only: {sex: F}}}"
    return write_study(tmp_path_factory.mktemp("gaze") / "study", people, "participant,group,sex", settings)


@pytest.fixture(scope="module")
def run(study):
    return trained(study, "--evaluation.splits=2")


def test_a_study_needs_no_groups_and_a_limited_case_declines_others(cli, study, run, tmp_path):
    new = shutil.copytree(study, tmp_path / "new")
    write_rows(new / "participants.csv", "participant,sex", [("td0", "F"), ("asd0", ""), ("asd1", "M")])
    cli("predict", run, new, "--out", tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.csv")
    assert list(rows[0]) == ["participant", "case", "probability", "predicted", "trained_on"]
    assert [row["predicted"] for row in rows] == ["TD", "ASD", "declined: this comparison is only for sex F"]
    assert float(rows[0]["probability"]) < 0.5 < float(rows[1]["probability"])


def test_the_probability_is_the_mean_over_splits(cli, study, run, tmp_path):
    copy, said = shutil.copytree(run, tmp_path / "copy"), []
    for fits in (slice(0, 1), slice(1, 2), slice(0, 2)):
        manifest = Run(run).manifest
        case = manifest["predictor"]["cases"][0]
        case["fits"] = case["fits"][fits]
        Run(copy).write_manifest(manifest)
        cli("predict", copy, study / "gaze" / "asd0.csv", "--out", tmp_path / "out.csv")
        said.append(float(rows_of(tmp_path / "out.csv")[0]["probability"]))
    assert said[0] != said[1] and said[2] == pytest.approx(np.mean(said[:2]))


@pytest.mark.parametrize(
    ("regions", "reason"),
    [
        (["toy"] * 10 + [""] * 200, "too little usable gaze: 2 s, and 10 s are needed"),
        (["toy"] * 100 + [""] * 900, "too little usable gaze: 10% of the recording"),
        (["toy", "mother"] * 50, "no such regions: mother"),
    ],
)
def test_a_recording_unlike_the_studys_gets_a_reason_and_no_number(
    cli, study, run, tmp_path, regions, reason
):
    write_looks(tmp_path / "new.csv", regions)
    assert reason in cli("predict", run, tmp_path / "new.csv", "--out", tmp_path / "out.csv", status=2).err
    cli("predict", run, tmp_path / "new.csv", study / "gaze" / "td0.csv", "--out", tmp_path / "out.csv")
    declined, judged = rows_of(tmp_path / "out.csv")
    assert declined["probability"] == "" and reason in declined["predicted"]
    assert judged["predicted"] == "TD"


def test_a_labs_file_is_never_overwritten(cli, study, run):
    before = (study / "participants.csv").read_bytes()
    assert (
        "dyadscope did not write it"
        in cli("predict", run, study, "--out", study / "participants.csv", status=2).err
    )
    assert (study / "participants.csv").read_bytes() == before


def test_gaze_in_other_units_is_declined(cli, tmp_path):
    run = trained(write_study(tmp_path / "study", two_groups(3), points=True), "--evaluation.splits=1")
    rows = [
        (row["time_s"], float(row["x"]) / 1920, float(row["y"]) / 1080)
        for row in rows_of(tmp_path / "study/gaze/td0.csv")
    ]
    write_rows(tmp_path / "new.csv", "time_s,x,y", rows)
    assert (
        "same units" in cli("predict", run, tmp_path / "new.csv", "--out", tmp_path / "out.csv", status=2).err
    )


def test_raw_files_train_and_predict_with_every_kind_of_input(cli, tmp_path):
    def script(group, seed):
        shares = [0.8, 0.1, 0.1] if group == "TD" else [0.1, 0.1, 0.8]
        return np.random.default_rng(seed).choice(["left eye", "nose", "mouth"], 40, p=shares).tolist()

    study, people = tmp_path / "study", two_groups(4)
    for seed, (name, group) in enumerate(people):
        write_interview(study, name, script(group, seed))
    write_rows(study / "participants.csv", "participant,group", people)
    (study / "study.yaml").write_text("control: TD\nvideo_size: [640, 480]")
    run = trained(study, "--evaluation.splits=1", "--data.inputs=[regions,face,movement]")

    write_interview(tmp_path, "new", script("ASD", 99), place=(0, 0, 1600, 1200))
    files = [tmp_path / "gaze" / "new.tsv", tmp_path / "landmarks" / "new.csv"]
    options = ["--out", tmp_path / "out.csv", "--cache", tmp_path / "cache"]
    cli("predict", run, *files, *options)
    assert [(row["participant"], row["predicted"]) for row in rows_of(tmp_path / "out.csv")] == [
        ("new", "ASD")
    ]
    assert "a scene video or landmarks" in cli("predict", run, files[0], *options, status=2).err


def test_predict_and_check_leave_lightning_and_torch_unloaded():
    code = (
        "import sys, dyadscope.gaze.checking;"
        "assert not {'torch', 'sklearn', 'matplotlib'} & set(sys.modules);"
        "import experiments.fxs.predict; assert 'lightning' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("network.hidden", 10**6),
        ("network.layers", 10**9),
        ("window_steps", 10**9),
        ("vote", "loudest"),
        ("setup", {"radius": 5}),
        ("eligibility.inputs", ["__class__"]),
        ("eligibility.least_seconds", None),
        ("cases", []),
        ("trained_on.girls", []),
        ("cases.0.case.only", {"sex": 1}),
        ("cases.0.fits.0.name", "../x"),
        ("cases.0.fits.0.slope", -1),
        ("cases.0.fits.0.encoding.regions", list(map(str, range(10**4)))),
        ("cases.0.fits.0.encoding.scale", [0]),
    ],
)
def test_a_run_with_forged_values_gets_a_message(cli, study, run, tmp_path, place, value):
    forged = Run(shutil.copytree(run, tmp_path / "forged"))
    manifest = forged.manifest
    *steps, last = (int(step) if step.isdecimal() else step for step in place.split("."))
    reduce(getitem, steps, manifest["predictor"])[last] = value
    forged.write_manifest(manifest)
    printed = cli("predict", forged.folder, study / "gaze/td0.csv", "--out", tmp_path / "out.csv", status=2)
    assert "forged" in printed.err and not (tmp_path / "out.csv").exists()
