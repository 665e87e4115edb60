"""`dyadscope sweep`, `rank` and `tables` with real trials. They share one file, and so one fork server."""

import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

import behaviour_studies
import gaze_studies
import numpy as np
import pytest
import yaml
from behaviour_studies import DYADSCOPE, metrics
from filelock import FileLock
from gaze_studies import rows_of, two_groups

QUICK = {"tal": behaviour_studies.QUICK, "fxs": [*gaze_studies.QUICK, "--evaluation.splits=3"]}


def write_sweep(path, task, parameters, method="grid"):
    command = ["${env}", "${program}", f"train-{task}", *QUICK[task], "--config", "${args_json}"]
    path.write_text(yaml.safe_dump({"method": method, "command": command, "parameters": parameters}))
    return path


def selection(folder):
    return json.loads((folder / "selection.json").read_text())


@pytest.fixture
def study(tmp_path):
    return behaviour_studies.write_study(tmp_path / "study")


def test_a_sweep_survives_a_failed_trial_and_a_kill(cli, tmp_path, study):
    file = write_sweep(tmp_path / "s.yaml", "tal", {"model.lr": {"values": [1e-7, -1, 0.01]}})
    out = tmp_path / "out"
    arguments = ["sweep", file, "--study", study, "--out", out, "--jobs=1"]
    (tmp_path / "experiments").mkdir()  # the user's own, which must not be imported
    (tmp_path / "experiments/__init__.py").write_text("raise SystemExit(3)")
    with subprocess.Popen([DYADSCOPE, *arguments], cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not (out / "trial-003/config.yaml").exists():
            time.sleep(0.005)
        process.kill()
        process.communicate(timeout=60)
    assert process.returncode == -signal.SIGKILL and not (out / "results.csv").exists()
    before = (out / "trial-001/metrics.json").stat().st_mtime_ns

    printed = cli(*arguments).out
    assert (out / "trial-001/metrics.json").stat().st_mtime_ns == before
    best, worse, failed = rows = rows_of(out / "results.csv")
    assert [(row["rank"], row["model.lr"]) for row in rows] == [("1", "0.01"), ("2", "1e-07"), ("", "-1")]
    assert "model.lr must be above 0" in failed["error"]
    assert float(best["val/mAP"]) == metrics(out / "trial-003")["val"]["mAP"] > float(worse["val/mAP"])
    assert not any("test" in column for column in best)
    assert yaml.safe_load((out / "best.yaml").read_text())["model"]["lr"] == 0.01
    assert selection(out)["test"]["mAP"] == metrics(out / "trial-003")["test"]["mAP"]
    assert "had no part in choosing it" in printed

    assert "another file, study or options" in cli(*arguments, "--model.jitter=0", status=2).err
    behaviour_studies.edit(study, lambda database: database["r0"]["annotations"].pop())
    assert "the study's content was" in cli(*arguments, status=2).err
    assert rows_of(out / "results.csv") == rows and (out / "best.yaml").exists()


def test_mistakes_are_refused_before_any_trial(cli, tmp_path, study):
    file = write_sweep(tmp_path / "s.yaml", "tal", {"model.rate": {"values": [1, 2]}})
    arguments = ["sweep", file, "--study", study, "--out"]
    assert "rate" in cli(*arguments, tmp_path / "out", status=2).err
    assert not list((tmp_path / "out").glob("trial-*"))
    assert "not a sweep" in cli(*arguments, study, status=2).err
    assert "varies model.rate" in cli(*arguments, tmp_path / "out", "--model.rate=3", status=2).err


def test_a_sweeps_folder_is_held_and_distrusted(cli, tmp_path, study):
    file, out = write_sweep(tmp_path / "s.yaml", "tal", {"model.lr": {"values": [0.01]}}), tmp_path / "out"
    sweep, rank = ["sweep", file, "--study", study, "--out", out], ["rank", file, out]
    cli(*sweep)
    with FileLock(out / ".lock"):
        assert all("in use" in cli(*command, status=2).err for command in (sweep, rank))

    record = json.loads((out / "sweep.json").read_text())
    record["trials"][0]["values"]["trainer.callbacks"] = "lightning.Callback"
    (out / "sweep.json").write_text(json.dumps(record))
    assert "could run code" in cli(*sweep, status=2).err
    (out / "sweep.json").write_text(json.dumps(record | {"trials": [3]}))
    assert "sweep.json is damaged" in cli(*rank, status=2).err

    (out / "logs/trial-001.txt").unlink()
    (out / "logs/trial-001.txt").symlink_to(tmp_path / "outside.txt")
    assert "through a link" in cli(*sweep, status=2).err and not (tmp_path / "outside.txt").exists()


def test_trials_are_ranked_only_on_scores_that_they_all_have(cli, tmp_path):
    copy = shutil.copytree(Path(__file__).parents[2] / "stored/sweep-1", tmp_path / "copy")
    file, out = copy / "sweep.yaml", copy / "sweep"
    for name in ("results.csv", "best.yaml", "selection.json", "summary.txt"):
        (out / name).unlink()
    file.write_text(json.dumps(json.loads(file.read_text()) | {"metric": {"name": "val/mAP@0.4"}}))
    assert "and not val/mAP@0.4" in cli("rank", file, out, status=2).err

    def add_tiou(trial, score):
        stored = metrics(out / trial)
        stored["val"]["splits"][0]["0.4"] = score
        (out / trial / "metrics.json").write_text(json.dumps(stored))

    add_tiou("trial-002", 0.75)
    assert "unlike trial-001" in cli("rank", "tal", out, status=2).err
    add_tiou("trial-001", 0.25)
    cli("rank", file, out)
    assert [row["val/mAP@0.4"] for row in rows_of(out / "results.csv")] == ["0.75", "0.25"]


def test_a_trial_may_take_two_processes_and_the_file_may_name_the_study(cli, tmp_path, study):
    parameters = {"data.study": {"value": str(study)}, "trainer.devices": {"value": 2}}
    file = write_sweep(tmp_path / "s.yaml", "tal", parameters)
    cli("sweep", file, "--out", tmp_path / "out", "--trainer.accelerator=cpu")
    assert "Training on 2 × cpu" in (tmp_path / "out/logs/trial-001.txt").read_text()


def test_with_no_study_the_shipped_gaze_sweep_runs_on_a_simulated_one(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("DYADSCOPE_STUDY", raising=False)
    quick = [
        "--trainer.max_epochs=1",
        "--data.epoch_windows=64",
        "--evaluation.splits=1",
        "--data.vote_stride=200",
    ]
    printed = cli("sweep", "fxs", "--out", tmp_path, "--count=1", *quick, "--evaluation.baselines=[]").out
    assert printed.startswith("Simulated data")
    assert [(row["status"], row["simulated"]) for row in rows_of(tmp_path / "results.csv")] == [
        ("finished", "True")
    ]


def test_each_fold_tests_the_trial_that_validated_best_in_it(cli, tmp_path, study):
    file = write_sweep(tmp_path / "s.yaml", "tal", {"model.lr": {"values": [1e-7, 0.01]}})
    out = tmp_path / "out"
    cli("sweep", file, "--study", study, "--out", out, "--protocol.folds=2")
    # Let the untrained trial validate best in the first fold.
    forged = metrics(out / "trial-001")
    forged["val"]["splits"][0]["mean"] = 1.0
    (out / "trial-001/metrics.json").write_text(json.dumps(forged))
    cli("rank", file, out)
    assert [one["trial"] for one in selection(out)["chosen"]] == ["trial-001", "trial-002"]

    mixed = {}
    for row in rows_of(out / "trial-001/splits.csv"):
        if row["role"] == "test":
            name = row["person"].removeprefix("child-")
            mixed[name] = json.loads((out / f"trial-00{row['split']}/predictions.json").read_text())[
                "results"
            ][name]
    (tmp_path / "mixed.json").write_text(json.dumps({"results": mixed}))
    scored = json.loads(cli("score", study, tmp_path / "mixed.json", "--json").out)["mAP"]
    assert selection(out)["test"]["mAP"]["0.5"]["value"] == pytest.approx(scored["0.5"])

    behaviour_studies.edit(study, lambda database: [one["annotations"].pop() for one in database.values()])
    assert "has changed since" in cli("rank", file, out).out


def test_the_gaze_figure_is_free_of_a_choice_that_flatters_the_best_trial(cli, tmp_path):
    study = gaze_studies.write_study(tmp_path / "study", two_groups(8))
    file = write_sweep(tmp_path / "s.yaml", "fxs", {"model.lr": {"min": 0.001, "max": 0.01}}, "random")
    cli("sweep", file, "--study", study, "--out", tmp_path / "one", "--count=1", "--evaluation.splits=10")

    # Trials that know nothing: each gives each person one random answer, in whatever split or role.
    rng, agent, template = np.random.default_rng(0), tmp_path / "agent", tmp_path / "one/trial-001"
    tested = {}
    for number in range(100):
        run = shutil.copytree(
            template, agent / f"t{number}", ignore=shutil.ignore_patterns("*.ckpt", "*.html")
        )
        answers = {person: rng.uniform(0.3, 0.7) for person, _ in two_groups(8)}
        for path in run.glob("fits/*/outcome.json"):
            outcome = json.loads(path.read_text())
            outcome["validation"] = {person: answers[person] for person in outcome["validation"]}
            outcome["models"]["rnn"] = {person: answers[person] for person in outcome["models"]["rnn"]}
            path.write_text(json.dumps(outcome))
            split = int(path.parent.name.rpartition("-")[2])
            right = [(p > 0.5) == name.startswith("asd") for name, p in outcome["models"]["rnn"].items()]
            tested[run.name, split] = np.mean(right)

    cli("rank", file, agent)
    found = selection(agent)
    honest = found["test"]["ASD"]["rnn"]["accuracy"]
    assert honest["value"] == pytest.approx(
        np.mean([tested[one["trial"], one["split"]] for one in found["chosen"]])
    )
    assert honest["low"] < 0.5 < honest["high"] < 0.9
    assert np.mean([tested[found["best"], split] for split in range(10)]) > honest["value"] + 0.1

    steered = write_sweep(tmp_path / "b.yaml", "fxs", {"model.lr": {"min": 0.001, "max": 0.01}}, "bayes")
    assert (
        "no test score without selection bias" in cli("rank", steered, agent).out
        and selection(agent)["test"] is None
    )
    splits = agent / "t0/splits.csv"
    splits.write_text(splits.read_text().replace(",val", ",train", 1))
    assert "whose splits differ" in cli("rank", file, agent).out


def test_the_localization_tables_hold_the_spread_over_seeds(cli, tmp_path, study):
    out = tmp_path / "out"
    options = ["--trainer.max_epochs=1", "--data.epoch_batches=2", "--data.crop_steps=48"]
    done = cli("tables", "tal", "--short", "--study", study, "--out", out, *options)
    cells = {
        (row["table"], row["behaviour"], row["model"], row["figure"]): row
        for row in rows_of(out / "tables.csv")
    }
    for table, model, figure, trials, keys in [
        ("Table 2", "paper_classifier", "accuracy", "12", ("steps", "accuracy")),
        ("Table 3", "paper", "specificity", "34", ("steps", "specificity")),
        ("Table 4", "default", "0.3", "56", ("AP", "0.3")),
    ]:
        values = [metrics(out / f"trial-00{n}")["test"][keys[0]]["smile"][keys[1]]["value"] for n in trials]
        cell = cells[table, "smile", model, figure]
        assert (float(cell["mean"]), float(cell["sd"])) == pytest.approx(
            (np.mean(values), np.std(values, ddof=1))
        )
    assert (out / "tables.md").read_text() in done.out and "Short form" in (out / "tables.tex").read_text()


def test_the_gaze_table_has_every_model_and_window(cli, tmp_path):
    study, out = gaze_studies.write_study(tmp_path / "study", two_groups()), tmp_path / "out"
    options = ["--model.hidden=8", "--model.layers=1", "--data.epoch_windows=16"]
    cli("tables", "fxs", "--short", "--study", study, "--out", out, *options)
    cells = {
        (row["model"], row["figure"]): row for row in rows_of(out / "tables.csv") if row["table"] == "Table 1"
    }
    models = [
        "rnn_128",
        "rnn_256",
        "rnn_512",
        "cnn",
        "svm",
        "naive_bayes",
        "hmm",
        "default",
        "one answer for all",
    ]
    assert {(model, window) for model in models for window in ("3 s", "10 s", "50 s")} <= cells.keys()
    assert {row["n"] for row in cells.values()} == {"2"}
    svm = [row for row in rows_of(out / "trial-008/predictions.csv") if row["model"] == "svm"]
    right = [(float(row["probability"]) > 0.5) == (row["group"] == "ASD") for row in svm]
    assert float(cells["svm", "10 s"]["mean"]) == pytest.approx(np.mean(right))
