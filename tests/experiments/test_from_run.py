"""The jobs that start from a finished run: evaluate, compare, report and export."""

import json
import re
import shutil
from pathlib import Path

import behaviour_studies as tal
import gaze_studies as fxs
import numpy as np
import pytest
import torch

import dyadscope
from experiments.cli import main
from lightning_modules.classifier import GazeClassifier
from lightning_modules.localizer import Localizer
from lightning_modules.networks.weights import EXTRA_STATE, decode_spec

STORED = Path(__file__).parents[1] / "stored/run-1"
TASKS = pytest.mark.parametrize("task", ["tal", "fxs"])


def train_gaze(study, run, *options):
    options = [*fxs.QUICK, "--evaluation.splits=2", "--evaluation.test_share=0.5", "--jobs=1", *options]
    assert main(["train-fxs", f"--data.study={study}", f"--run_dir={run}", *options]) == 0


def write_new_gaze(root, others=()):
    people = [(f"{group.lower()}{number}", group) for group in ("TD", "ASD") for number in range(20, 27)]
    return fxs.write_study(root, [*people, *others], seconds=21)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """For each task: a run, its study, and a study of other people."""
    folder, sides = tmp_path_factory.mktemp("secret-lab"), [("train", 4), ("test", 6)]
    study = tal.write_study(folder / "tal-study", sides)
    tal.train(study, folder / "tal", "--data.epoch_batches=15", "--protocol.tious=[0.4,0.6]")
    tal.rename_people(tal.write_study(folder / "tal-new", sides), "new-")
    train_gaze(fxs.write_study(folder / "fxs-study", fxs.two_groups(10)), folder / "fxs")
    write_new_gaze(folder / "fxs-new")
    return folder


@pytest.fixture(autouse=True)
def lab(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "lab"))


def contents(folder):
    return {
        path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name[0] != "."
    }


def text(path):
    return Path(path).read_text(encoding="utf-8")


def test_the_chosen_tious_reach_the_metrics_the_methods_and_sweeps():
    from experiments.tal.scores import validation_scores

    run = dyadscope.open_run("tal")
    scores = {key: one["value"] for key, one in run.metrics["test"]["mAP"].items()}
    scored = dyadscope.score("tal-study", "tal/predictions.json", tious=[0.4, 0.6])
    assert scores == pytest.approx(scored["mAP"] | {"mean": (scores["0.4"] + scores["0.6"]) / 2})
    assert "temporal IoU 0.4, 0.6." in text("tal/report.html")
    assert list(validation_scores(run)["", 1]) == ["val/mAP@0.4", "val/mAP@0.6", "val/mAP"]


def test_one_tiou_and_one_behaviour_are_enough():
    run = tal.train(
        "tal-study",
        Path("one"),
        "--protocol.tious=[0.5]",
        "--protocol.per_behaviour=true",
        "--protocol.refit=0",
    )
    scores = tal.metrics(run)["test"]["mAP"]
    assert scores == {"0.5": scores["mean"], "mean": scores["mean"]}


def test_evaluating_on_the_runs_own_study_repeats_its_test(cli):
    printed = cli("evaluate", "tal", "tal-study").out
    out = Path("runs/tal-on-tal-study")
    found, own = tal.metrics(out), tal.metrics(Path("tal"))["test"]
    assert found["left_out"] == ["r0", "r1", "r2", "r3"] and found["test"]["people"] == 6
    assert found["test"]["mAP"]["mean"] == pytest.approx(own["mAP"]["mean"], abs=0.02)
    assert found["test"]["mAP"]["mean"]["low"] > found["test"]["blind"]["mAP"]["mean"]["value"]
    assert text(out / "summary.txt") in printed
    assert "trained on these people or their relatives: r0, r1, r2, r3." in text(out / "report.html")
    kappas = {
        label: row["time_kappa"]["value"] for label, row in found["test"]["agreement"]["behaviours"].items()
    }
    assert dyadscope.score("tal-study", out / "predictions.csv")["kappa"] == pytest.approx(kappas)


def test_unshared_behaviours_and_uncoded_time_are_not_scored():
    def recode(database):
        for entry in database.values():
            for event in entry["annotations"]:
                event["label"] = event["label"].replace("smile", "wave")
        del database["new-r0"]["annotations"]
        database["new-r1"]["ignore"] = [[0, 10]]

    tal.edit(Path("tal-new"), recode)
    Path("tal-new/study.yaml").write_text("simulated: true\n")
    found = dyadscope.evaluate("tal", "tal-new", "out")
    test = found["test"]
    assert found["not_scored"] == ["smile", "wave"] and found["simulated"] and test["people"] == 9
    assert list(test["AP"]) == list(test["steps"]) == ["look"] and test["mAP"] == test["AP"]["look"]
    seconds = sum((120 + 7 * number) * tal.STEP_S for number in range(1, 10)) - 10
    assert test["agreement"]["behaviours"]["look"]["minutes"] == pytest.approx(seconds / 60)
    assert all(words in text("out/report.html") for words in ("does not know them: wave.", "Simulated data"))


def test_a_gaze_evaluation_scores_what_predict_gives_for_new_people():
    study = write_new_gaze(Path("mixed"), [("x", "DS"), ("y", "DS"), ("copy", "TD"), ("brief", "ASD")])
    seen = next(row for row in fxs.rows_of(Path("fxs/splits.csv")) if row["role"] == "train")["participant"]
    shutil.copy(f"fxs-study/gaze/{seen}.csv", study / "gaze/copy.csv")
    fxs.write_looks(study / "gaze/brief.csv", ["toy", "face"] * 5)
    found = dyadscope.evaluate("fxs", study, "out")
    assert (found["left_out"], found["not_scored"], list(found["declined"])) == (["copy"], ["DS"], ["brief"])

    said = {row["participant"]: row["probability"] for row in dyadscope.predict("fxs", "fxs-new")}
    written = {
        row["participant"]: float(row["probability"]) for row in fxs.rows_of(Path("out/predictions.csv"))
    }
    assert written == pytest.approx(said, abs=1e-5)
    accuracy = found["cases"]["ASD"]["models"]["rnn"]["accuracy"]
    assert accuracy["value"] == pytest.approx(
        np.mean([(p > 0.5) == ("asd" in name) for name, p in said.items()])
    )
    assert 0 < accuracy["low"] < accuracy["value"] and "one answer for all" in text("out/summary.txt")
    assert "their relatives: copy." in text("out/report.html")


def test_mistakes_name_the_file_and_the_remedy(cli):
    def refused(*args):
        return cli(*args, status=2).err

    assert "fxs-new is a gaze study" in refused("evaluate", "tal", "fxs-new")
    assert "tal is a run's folder" in refused("evaluate", "tal", "tal-new", "--out=tal")
    cli("evaluate", "fxs", "fxs-new", "--out=out")
    assert "belongs to other inputs" in refused("evaluate", "tal", "tal-new", "--out=out")
    tal.write_study(Path("seen"), [("train", 4)])
    assert "trained on everyone" in refused("evaluate", "tal", "seen")
    fxs.write_study(Path("other"), [(f"k{n}", "TD" if n % 2 else "FXS") for n in range(8)], seconds=22)
    assert "Its groups are FXS, TD" in refused("evaluate", "fxs", "other")
    assert "Name two runs of one task" in refused("compare", "tal", "fxs")
    assert "tal-new already exists" in refused("export", "tal", "tal-new")
    assert "use `dyadscope evaluate`" in refused("report", "tal", "--study=tal-new")
    Path("tal/config.yaml").write_text(text("tal/config.yaml").replace("members: 1", "members: 2"))
    assert "protocol.members was 1, now 2" in refused("report", "tal")


def test_two_behaviour_runs_are_compared_on_their_stored_predictions(cli, trained):
    tal.train(
        "tal-study", "weak", "--data.epoch_batches=1", "--protocol.refit=0", "--protocol.tious=[0.4,0.6]"
    )
    found = json.loads(cli("compare", "weak", "tal", "--json").out)
    a, b = (tal.metrics(Path(run))["test"] for run in ("weak", "tal"))
    pair, kappa = found["metrics"]["mAP"], found["metrics"]["look/time_kappa"]
    assert found["people"] == 6
    assert [pair["a"], pair["b"]] == [pytest.approx(one["mAP"]["mean"]) for one in (a, b)]
    assert kappa["b"] == pytest.approx(b["agreement"]["behaviours"]["look"]["time_kappa"])
    assert pair["difference"]["value"] == pytest.approx(pair["b"]["value"] - pair["a"]["value"])
    assert 0 < pair["difference"]["low"] < pair["difference"]["value"] < pair["difference"]["high"]
    assert dyadscope.compare("tal", "tal")["metrics"]["mAP"]["difference"] == {
        "value": 0,
        "low": 0,
        "high": 0,
    }
    assert "whom the runs share: 10." in cli("compare", "weak", "tal", "--study=tal-new").out

    tal.edit(Path("tal-study"), lambda database: database["r9"].update(annotations=[]))
    assert "has changed since weak was trained" in cli("compare", "weak", "tal", status=2).err


def test_two_gaze_runs_are_compared_on_the_people_whom_both_tested():
    train_gaze("fxs-study", "own", "--seed_everything=1", "--model.backbone=own_networks.TinyConv")
    tests = [
        [row for row in fxs.rows_of(Path(run, "predictions.csv")) if row["model"] == "rnn"]
        for run in ("fxs", "own")
    ]
    shared = set.intersection(*({row["participant"] for row in rows} for rows in tests))
    a, b = (
        np.mean(
            [
                (float(r["probability"]) > 0.5) == (r["group"] == "ASD")
                for r in rows
                if r["participant"] in shared
            ]
        )
        for rows in tests
    )
    found = dyadscope.compare("fxs", "own")
    pair = found["metrics"]["ASD/accuracy"]
    assert 6 <= found["people"] == len(shared) < 20
    assert [pair[key]["value"] for key in ("a", "b", "difference")] == pytest.approx([a, b, b - a])
    assert pair["difference"]["low"] < b - a < pair["difference"]["high"]

    page = text("own/report.html")
    assert "is the TinyConv backbone" in page and not re.search(r"GRU with|>rnn<|“rnn”", page)
    with pytest.raises(dyadscope.InputError, match="--trust_files"):
        dyadscope.evaluate("own", "fxs-new")
    assert dyadscope.rebuild_report("own", trust_files=True).read_text(encoding="utf-8") == page


def test_people_of_another_study_are_not_paired_by_name(cli):
    train_gaze(fxs.write_study(Path("namesakes"), fxs.two_groups(10), seconds=19), "other")
    assert "no test people in common" in cli("compare", "fxs", "other", status=2).err


@TASKS
def test_a_rebuilt_report_is_the_same_and_spares_an_edited_one(cli, task):
    before, report = contents(task), Path(task, "report.html")
    report.unlink()
    assert dyadscope.rebuild_report(task, f"{task}-study") == report and contents(task) == before
    report.write_text("with my notes")
    assert cli("report", task).out.strip() == str(new := Path(task, "report.new.html"))
    assert contents(task) == before | {report: b"with my notes", new: before[report]}


@pytest.mark.parametrize(("task", "study"), [("tal", "study"), ("fxs", "gaze-study")])
def test_a_run_of_an_earlier_release_serves_every_job(task, study, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, "stored"))
    before = contents(task)
    page = text(dyadscope.rebuild_report(task))
    assert contents(task) == before | {Path(task, "report.html"): page.encode()}
    assert "<h2>Training</h2>" in page and "computed again" not in page
    assert dyadscope.compare(task, task, study)["people"] > 0
    said, again = (dyadscope.predict(run, study) for run in (task, dyadscope.export_run(task, "shared")))
    assert [{key: row[key] for key in said[0]} for row in again] == said


@TASKS
def test_an_export_names_nobody_and_predicts_the_same(cli, task, trained):
    cli("export", task, "shared")
    stored = json.loads(text(f"{task}/run.json"))
    digests = re.findall(r'"([0-9a-f]{12})"', json.dumps(stored["predictor"]["trained_on"]))
    names = [row.get("person") or row["participant"] for row in fxs.rows_of(Path(task, "splits.csv"))]
    secrets = [*digests, "secret-lab", f"{task}-study", stored["identity"]["the study's content"]]
    assert len(digests) > 10
    for path in (path for path in Path("shared").rglob("*") if path.is_file()):
        assert path.name in ("run.json", "model.ckpt")
        raw = path.read_bytes()
        assert not [
            word
            for word in secrets
            if word.encode() in raw or np.float32(list(word.encode())).tobytes() in raw
        ]
        if path.suffix == ".ckpt":  # short names would occur in the weights by chance
            checkpoint = torch.load(path, weights_only=True)
            state = checkpoint.pop("state_dict")
            raw = repr([checkpoint, list(state), decode_spec(state[EXTRA_STATE])]).encode()
            module = {"tal": Localizer, "fxs": GazeClassifier}[task].load_from_checkpoint(path)
            assert module.spec.trained_on["keys"] == ["withheld"]
        assert not [name for name in names if name.encode() in raw]

    new = f"{task}-new"
    assert dyadscope.predict("shared", new) == dyadscope.predict(task, new)
    assert dyadscope.evaluate("shared", new, "out") == dyadscope.evaluate(task, new)
    assert "does not record whom it was trained on" in text("out/report.html")
    assert "is an export" in cli("report", "shared", status=2).err


@TASKS
@pytest.mark.parametrize("exported", [False, True])
def test_a_fine_tuned_run_says_so_and_is_compared_with_its_parent(task, exported):
    parent, new = dyadscope.export_run(task, "shared").folder if exported else task, f"{task}-new"
    {"tal": tal.train, "fxs": train_gaze}[task](new, "tuned", f"--from_run={parent}")
    page = text("tuned/report.html")
    assert f"Training started from the weights of the run {parent}." in page
    assert ("could not be checked" in page) == exported != ("Nobody whom that run" in page)
    assert text(dyadscope.rebuild_report("tuned")) == page

    tested = {
        row.get("person") or row["participant"]
        for row in fxs.rows_of(Path("tuned/splits.csv"))
        if row["role"] == "test"
    }
    assert dyadscope.compare(parent, "tuned", new)["people"] == len(tested)
    if (task, exported) == ("tal", False):
        assert dyadscope.evaluate("tuned", "tal-study")["left_out"] == ["r0", "r1", "r2", "r3"]
