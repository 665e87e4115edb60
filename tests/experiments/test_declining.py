"""Where a model of ready-made features says that it can't tell."""

import json

import numpy as np
import pytest
from behaviour_studies import STEP_S, edit, metrics, train, write_study

import dyadscope


def declined(rows):
    return np.array([[row["start_s"], row["end_s"]] for row in rows if row["label"] == "cant_tell"])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run on features whose channels move together, as real ones do."""
    folder = tmp_path_factory.mktemp("declining")
    study, rng = write_study(folder / "study", [("train", 8), ("test", 3)]), np.random.default_rng(1)
    mixing = rng.normal(size=(6, 40))
    for path in sorted(study.glob("features/*.npy")):
        values = np.load(path) @ mixing
        np.save(path, values + rng.normal(0, 0.1, values.shape))
    return train(study, folder / "run"), np.load(study / "features/r10.npy")


SPOILT = {
    "zeros": lambda values, rng: np.zeros_like(values),
    "frozen": lambda values, rng: values[:1].repeat(len(values), 0),
    "noise": lambda values, rng: rng.normal(values.mean(0), values.std(0), values.shape),
    "shuffled channels": lambda values, rng: values[:, rng.permutation(values.shape[1])],
}


@pytest.mark.parametrize("spoil", SPOILT)
def test_input_unlike_training_is_declined_and_the_rest_is_coded(trained, tmp_path, spoil):
    run, values = trained
    assert all(row["share"]["value"] == 0 for row in metrics(run)["test"]["declined"].values())
    np.save(tmp_path / "all.npy", spoilt := SPOILT[spoil](values, np.random.default_rng(0)))
    rows = dyadscope.predict(run, tmp_path / "all.npy")
    assert len(rows) == 1 and declined(rows).tolist() == [[0, len(values) * STEP_S]]
    np.save(tmp_path / "half.npy", np.vstack([values[:100], spoilt[100:]]))
    expected = np.array([[100, len(values)]]) * STEP_S
    assert declined(dyadscope.predict(run, tmp_path / "half.npy")) == pytest.approx(expected, abs=1)


def test_the_coders_own_cant_tell_time_is_learnt(cli, tmp_path):
    study, hidden = write_study(tmp_path / "study", [("train", 8), ("test", 2)]), {}
    for number, path in enumerate(sorted(study.glob("features/*.npy"))):
        values, first = np.load(path), 15 + 7 * number
        values[first : first + 16, 5] += 1.5  # too slight to be unlike training
        np.save(path, values)
        hidden[path.stem] = [first * STEP_S, (first + 16) * STEP_S]
    edit(study, lambda database: [entry.update(ignore=[hidden[name]]) for name, entry in database.items()])
    options = "--model.width=16", "--data.epoch_batches=30", "--data.crop_steps=64"
    cli("train-tal", "--data.study", study, "--run_dir", tmp_path / "run", *options)
    record = json.loads((tmp_path / "run/run.json").read_text())["predictor"]
    assert record["models"][0]["architecture"]["cant_tell"]
    rows = dyadscope.predict(tmp_path / "run", study / "features/r9.npy")
    assert declined(rows) == pytest.approx(np.array([hidden["r9"]]), abs=0.5)
