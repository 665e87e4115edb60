"""A run is tested as `predict` would run it, with the time that it declines."""

import json
from dataclasses import replace

import numpy as np
import pytest
from behaviour_studies import edit, metrics, rename_people, train, write_study

import dyadscope
from dyadscope.behaviour.decoding.bouts import BoutDecoder


def decline(patch, **spans):
    """Make every model decline each behaviour in one span of each recording."""
    declined = BoutDecoder.declined

    def patched(self, outputs):
        times = outputs.grid.centres(len(outputs.presence))
        doubt = [(spans[label][0] <= times) & (times < spans[label][1]) for label in outputs.behaviours]
        return declined(self, replace(outputs, cant_tell=0.9 * np.stack(doubt, axis=1)))

    patch.setattr(BoutDecoder, "declined", patched)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("declined")
    study = write_study(folder / "study", (("train", 4), ("test", 6)))
    edit(study, lambda database: [entry.update(ignore=[[9, 11]]) for entry in database.values()])
    with pytest.MonkeyPatch.context() as patch:
        decline(patch, look=(10, 12), smile=(5, 25))
        return train(study, folder / "run", "--data.epoch_batches=15")


def test_the_run_says_how_much_it_declined(run):
    test = metrics(run)["test"]
    look, smile = (test["declined"][label] for label in ("look", "smile"))
    assert (look["declined_s"], smile["declined_s"]) == (6 * 1, 6 * 18)
    assert (look["of_cant_tell"]["value"], smile["of_cant_tell"]["value"]) == (0.5, 1)
    assert smile["share"]["low"] < smile["share"]["value"] < smile["share"]["high"]
    minutes = test["agreement"]["behaviours"]["smile"]["minutes"]
    assert 60 * minutes == pytest.approx(smile["codable_s"] - smile["declined_s"])
    assert test["AP"]["smile"]["0.1"]["value"] < 0.7 < test["steps"]["smile"]["sensitivity"]["value"]
    percent = f"{100 * smile['share']['value']:.0f} %"
    assert f"declined {percent} of the time" in (run / "summary.txt").read_text()
    assert f"{percent} for smile" in (run / "report.html").read_text()


def test_score_and_compare_repeat_its_figures(cli, run):
    test = metrics(run)["test"]
    scored = json.loads(cli("score", run.parent / "study", run / "predictions.csv", "--json").out)
    compared = json.loads(cli("compare", run, run, "--json").out)["metrics"]
    for label, row in test["agreement"]["behaviours"].items():
        kappa, share = row["time_kappa"]["value"], test["declined"][label]["share"]["value"]
        assert kappa > 0.3
        assert [scored["kappa"][label], compared[f"{label}/time_kappa"]["a"]["value"]] == pytest.approx(
            [kappa] * 2
        )
        assert scored["declined"][label]["share"]["value"] == pytest.approx(share)
        assert compared[f"{label}/declined"]["b"]["value"] == pytest.approx(share)


def test_predict_gives_the_declined_time_and_names_recordings_with_much(run, monkeypatch, caplog):
    decline(monkeypatch, look=(0, 2), smile=(0, 6.2))
    rows = dyadscope.predict(run, *(run.parent / f"study/features/r{number}.npy" for number in (0, 9)))
    marks = [(row["label"], row["start_s"], row["end_s"]) for row in rows if "cant_tell" in row["label"]]
    assert marks == [("cant_tell", 0, 2), ("cant_tell_smile", 2, 6.25)] * 2
    assert "can't tell in much of r0 (21 %). " in caplog.text


def test_a_wholly_declined_test_has_undefined_figures(cli, run, tmp_path, monkeypatch):
    decline(monkeypatch, look=(0, 99), smile=(0, 99))
    study = rename_people(write_study(tmp_path / "other", [("test", 6)]), "x")
    printed = cli("evaluate", run, study, "--out", tmp_path / "out").out
    test = metrics(tmp_path / "out")["test"]
    assert "declined 100 % of the time" in printed and test["mAP"]["mean"]["value"] == 0
    assert test["agreement"]["behaviours"]["look"]["time_kappa"]["value"] is None
    assert test["steps"]["look"]["accuracy"]["value"] is test["bouts"]["look"]["count_bias"]["value"] is None
    compared = json.loads(cli("compare", run, run, "--study", study, "--json").out)["metrics"]
    assert compared["look/time_kappa"]["a"]["value"] is None


def test_training_survives_a_model_that_declines_everything(run, tmp_path, monkeypatch):
    decline(monkeypatch, look=(0, 99), smile=(0, 99))
    declined = metrics(train(run.parent / "study", tmp_path / "run"))["test"]["declined"]
    assert [row["share"]["value"] for row in declined.values()] == [1, 1]
