"""`train-tal` and `predict` in one process."""

import csv
import json
import re
import shutil

import numpy as np
import pytest
import yaml
from behaviour_studies import arguments, edit, metrics, same_weights, train, write_study
from filelock import FileLock

LEARN = ["--trainer.max_epochs=3", "--data.epoch_batches=30"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("études") / "my study", points=True)


@pytest.fixture(scope="module")
def learnt(study, tmp_path_factory):
    return train(study, tmp_path_factory.mktemp("learnt"), *LEARN)


@pytest.fixture(scope="module")
def quick(study, tmp_path_factory):
    return train(study, tmp_path_factory.mktemp("quick"))


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_the_default_learns_states_and_points(learnt):
    test = metrics(learnt)["test"]
    assert all(test["AP"][label]["0.5"]["value"] > 0.9 for label in ("look", "smile", "babble"))
    assert test["blind"]["mAP"]["0.5"]["value"] < 0.3
    assert all(abs(row["count_bias"]["value"]) < 0.15 for row in test["bouts"].values())
    bouts = rows(learnt / "predictions.csv")
    assert {row["label"] for row in bouts if row["start_s"] == row["end_s"]} == {"babble"}


def test_the_callback_logs_the_validation_map_of_the_kept_weights(learnt):
    history = rows(learnt / "fits/model/history.csv")
    assert max(float(row["val/mAP"]) for row in history) == pytest.approx(
        metrics(learnt)["val"]["mAP"], abs=1e-6
    )
    assert float(history[-1]["val/sensitivity"]) > 0.8 and float(history[-1]["val/specificity"]) > 0.8


def test_the_report_is_one_file_with_the_figures(learnt):
    page = (learnt / "report.html").read_text()
    assert f"{metrics(learnt)['test']['mAP']['mean']['value']:.3f}" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(sources) >= 5 and all(source.startswith("data:") for source in sources)


def test_a_moved_run_predicts_loose_features_as_it_did_in_the_test(cli, study, learnt, tmp_path):
    moved = shutil.copytree(learnt, tmp_path / "elsewhere")
    cli("predict", moved, study / "features/r6.npy", "--out", tmp_path / "bouts.csv")
    expected = [row for row in rows(learnt / "predictions.csv") if row["recording"] == "r6"]
    found = rows(tmp_path / "bouts.csv")
    assert [row["label"] for row in found] == [row["label"] for row in expected] != []
    for key in ("start_s", "end_s", "score"):
        assert [float(row[key]) for row in found] == pytest.approx(
            [float(row[key]) for row in expected], abs=2e-3
        )


def test_predict_refuses_other_features_and_names_them(cli, learnt, tmp_path):
    np.save(tmp_path / "wide.npy", np.zeros((50, 9)))
    np.save(tmp_path / "holed.npy", np.full((50, 6), np.nan))
    told = cli("predict", learnt, *tmp_path.glob("*.npy"), "--out", tmp_path / "out.json", status=2).err
    assert "wide has 9 channels" in told and "holed.npy" in told
    assert not (tmp_path / "out.json").exists()


def test_the_stored_config_repeats_the_run_and_another_seed_does_not(cli, study, quick, tmp_path):
    cli("train-tal", "--config", quick / "config.yaml", "--run_dir", tmp_path / "again")
    assert same_weights(quick, tmp_path / "again") and metrics(quick) == metrics(tmp_path / "again")
    assert not same_weights(quick, train(study, tmp_path / "other", "--seed_everything=1"))


def test_test_labels_change_no_weight_or_threshold(study, learnt, tmp_path):
    def relabel(database):
        for name in ("r5", "r6", "r7"):
            database[name]["annotations"] = [
                {"label": label, "segment": [1, 9]} for label in ("babble", "new")
            ]

    edit(changed := shutil.copytree(study, tmp_path / "study"), relabel)
    other = train(changed, tmp_path / "run", *LEARN)
    predictors = [json.loads((run / "run.json").read_text())["predictor"] for run in (learnt, other)]
    assert same_weights(learnt, other) and predictors[0] == predictors[1]
    ap = metrics(other)["test"]["AP"]
    assert ap["new"]["mean"]["value"] == 0 and ap["look"]["mean"]["value"] is None


@pytest.mark.parametrize("signal", [True, False])
def test_a_simulated_study_scores_above_chance_only_with_signal(cli, tmp_path, signal):
    cli(
        "simulate",
        "tal",
        tmp_path / "study",
        "--people=9",
        "--seconds=90",
        *([] if signal else ["--no-signal"]),
    )
    printed = cli(*arguments(tmp_path / "study", tmp_path / "run", *LEARN)).out
    test = metrics(tmp_path / "run")["test"]
    kappa = np.mean([row["kappa"]["value"] for row in test["steps"].values()])
    lead = test["mAP"]["mean"]["value"] - test["blind"]["mAP"]["mean"]["value"]
    assert (0.3 < kappa < 0.95 and lead > 0.2) if signal else (abs(kappa) < 0.06 and lead < 0.04)
    assert "Simulated" in printed and "Simulated" in (tmp_path / "run/report.html").read_text()


@pytest.mark.parametrize("preset", ["paper", "paper_classifier"])
def test_a_paper_preset_fits_a_model_for_each_behaviour(cli, study, tmp_path, preset):
    run = train(study, tmp_path / "run", "--preset", preset)
    assert len(list(run.glob("fits/*/model.ckpt"))) == 3
    cli("predict", run, study, "--out", tmp_path / "all.json")
    scored = json.loads(cli("score", study, tmp_path / "all.json", "--subset=test", "--json").out)
    assert scored["mAP"]["0.1"] == pytest.approx(metrics(run)["test"]["mAP"]["0.1"]["value"], abs=1e-3)


def test_cross_validation_tests_everyone_and_predicts_with_all_folds(cli, study, tmp_path):
    run = train(study, tmp_path / "run", "--protocol.folds=2")
    tested = [row["person"] for row in rows(run / "splits.csv") if row["role"] == "test"]
    assert len(set(tested)) == len(tested) == metrics(run)["test"]["people"] == 8
    cli("predict", run, study / "features/r0.npy", "--out", tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["results"]["r0"]


def test_score_repeats_the_figures_of_a_run_that_drew_its_own_split(cli, tmp_path):
    study = write_study(tmp_path / "study", [(None, 8)], points=True)
    edit(
        study,
        lambda database: [
            entry["annotations"].append(entry["annotations"][0]) for entry in database.values()
        ],
    )
    run = train(study, tmp_path / "run", "--data.epoch_batches=15")
    ranked, bouts = (
        json.loads(cli("score", study, run / f"predictions.{kind}", "--json").out) for kind in ("json", "csv")
    )
    test = metrics(run)["test"]
    assert ranked["recordings"] == bouts["recordings"] == 2 and ranked["agreement"] is None
    assert ranked["mean_mAP"] == pytest.approx(test["mAP"]["mean"]["value"])
    assert bouts["kappa"]["look"] == pytest.approx(
        test["agreement"]["behaviours"]["look"]["time_kappa"]["value"]
    )


STOP_EARLY = '--trainer.callbacks={"class_path": "EarlyStopping", "init_args": {"monitor": "val/mAP"}}'


@pytest.mark.parametrize("option", ["--trainer.fast_dev_run=true", STOP_EARLY])
def test_lightnings_own_options_still_test_everyone(study, tmp_path, option):
    assert metrics(train(study, tmp_path, option))["test"]["recordings"] == 3


def test_a_finished_run_is_shown_again_and_not_touched(cli, study, quick):
    before = {path: path.stat().st_mtime_ns for path in quick.rglob("[!.]*") if path.is_file()}
    assert "Average precision" in cli(*arguments(study, quick)).out
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_a_folder_is_never_shared_or_overwritten(cli, study, quick, tmp_path):
    assert "model.lr was" in cli(*arguments(study, quick, "--model.lr=0.5"), status=2).err
    edit(
        changed := shutil.copytree(study, tmp_path / "study"),
        lambda database: database["r0"]["annotations"].pop(),
    )
    assert "study's content" in cli(*arguments(changed, quick), status=2).err
    assert "not a run" in cli(*arguments(study, tmp_path), status=2).err
    with FileLock(quick / ".lock"):
        assert "in use" in cli(*arguments(study, quick), status=2).err


def test_a_loss_that_turns_nan_stops_the_run(cli, study, tmp_path):
    told = cli(*arguments(study, tmp_path, "--preset=paper", "--model.lr=1e30"), status=2).err
    assert "loss became" in told and not (tmp_path / "metrics.json").exists()


def test_options_override_a_preset_and_interpolations_follow(cli, tmp_path):
    (tmp_path / "mine.yaml").write_text("data:\n  epoch_batches: ${data.batch_size}\n")
    options = ["--config", tmp_path / "mine.yaml", "--data.batch_size=3", "--preset", "paper"]
    data = yaml.safe_load(cli("train-tal", *options, "--print_config").out)["data"]
    assert (data["batch_size"], data["epoch_batches"], data["crop"]) == (3, 3, False)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--preset=papr", "Did you mean 'paper'"),
        ("--model.wid=8", "--model.wid"),
        ("--decode.nms=soft", "gaussian"),
        ("--trainer.overfit_batches=1", "overfit_batches"),
        ("--data.batch_size=0", "above 0"),
        ("--trainer.accelerator=abacus", "--trainer options"),
    ],
)
def test_a_wrong_option_is_named_and_leaves_no_run(cli, study, tmp_path, option, words):
    assert words in cli(*arguments(study, tmp_path / "run", option), status=2).err
    assert not list(tmp_path.glob("run/[!.]*"))
