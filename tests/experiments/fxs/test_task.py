import json
import shutil
from collections import Counter

import numpy as np
import pytest
import torch
from gaze_studies import QUICK, rows_of, two_groups, weights_of, write_looks, write_rows, write_study
from sklearn.metrics import roc_auc_score

from dyadscope.gaze.simulation import simulate
from dyadscope.runs import Run
from experiments.config import Config
from experiments.task import task_named
from lightning_modules.classifier import GazeClassifier
from lightning_modules.networks.gaze import AttentionGRU


@pytest.fixture
def train(cli, tmp_path):
    def run(study, *args, name="run", status=0):
        folder = tmp_path / name
        options = ["--data.study", study, "--run_dir", folder, *QUICK, "--jobs=1", "--evaluation.splits=1"]
        run.printed = cli("train-fxs", *options, *args, status=status)
        return folder

    return run


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())["cases"]


def test_a_run_holds_every_model_on_the_same_balanced_splits(train, tmp_path):
    study = write_study(tmp_path / "study", [*two_groups(8), ("extra", "ASD")])
    models = ["rnn", "logistic", "cnn", "svm", "naive_bayes", "hmm"]
    baselines = "--evaluation.baselines=[cnn,svm,naive_bayes,hmm]"
    run = train(study, "--evaluation.splits=2", "--trainer.max_epochs=8", "--model.lr=0.02", baselines)

    splits, predictions = rows_of(run / "splits.csv"), rows_of(run / "predictions.csv")
    assert list(splits[0]) == ["case", "split", "participant", "role"]
    assert list(predictions[0]) == ["case", "model", "split", "participant", "group", "probability"]
    sides = Counter(
        (row["role"], row["participant"].startswith("td")) for row in splits if row["split"] == "0"
    )
    assert sides == {
        (role, td): n for role, n in [("train", 5), ("val", 1), ("test", 2)] for td in (False, True)
    }
    tested = {(row["split"], row["participant"]) for row in splits if row["role"] == "test"}
    scores = metrics_of(run)["ASD"]["models"]
    assert list(scores) == models
    for model in models:
        own = [row for row in predictions if row["model"] == model]
        assert {(row["split"], row["participant"]) for row in own} == tested
        truth, said = np.array([(row["group"] == "ASD", float(row["probability"])) for row in own]).T
        assert scores[model]["accuracy"]["value"] == np.mean((said > 0.5) == truth)
        assert scores[model]["auc"]["value"] == roc_auc_score(truth, said) == 1
    assert "of 9 people in ASD" in train.printed.out
    assert (run / "report.html").read_text().count("<img") == 4


def test_test_people_change_no_weight_and_no_calibration(train, tmp_path):
    roles = ["train"] * 4 + ["test"] * 2
    people = [(*person, role) for person, role in zip(two_groups(), roles * 2, strict=True)]
    study = write_study(tmp_path / "study", people, "participant,group,split")
    first = train(study, "--evaluation.keep=val/loss", name="first")
    flipped = [
        (name, {"TD": "ASD", "ASD": "TD"}[group] if role == "test" else group, role)
        for name, group, role in people
    ]
    write_rows(study / "participants.csv", "participant,group,split", flipped)
    write_looks(study / "gaze" / "td5.csv", ["window"] * 300)
    second = train(study, "--evaluation.keep=val/loss", name="second")

    assert torch.equal(weights_of(first), weights_of(second))
    before, after = (
        json.loads((run / "run.json").read_text())["predictor"]["cases"] for run in (first, second)
    )
    assert before == after
    assert {row["participant"] for row in rows_of(first / "predictions.csv")} == {
        "td4",
        "td5",
        "asd4",
        "asd5",
    }
    assert rows_of(first / "splits.csv") == rows_of(second / "splits.csv")


def test_a_seed_and_a_stored_config_repeat_a_run(train, cli, tmp_path):
    study = write_study(tmp_path / "study", two_groups(), points=True)
    first, other = train(study, name="first"), train(study, "--seed_everything=1", name="other")
    cli("train-fxs", "--config", first / "config.yaml", "--run_dir", tmp_path / "again")
    assert torch.equal(weights_of(first), weights_of(tmp_path / "again"))
    assert rows_of(first / "predictions.csv") == rows_of(tmp_path / "again" / "predictions.csv")
    assert not torch.equal(weights_of(first), weights_of(other))


def test_a_study_with_no_signal_scores_chance(train, tmp_path):
    simulate(tmp_path / "study", signal=False, people=300, seconds=20)
    run = train(
        tmp_path / "study", "--evaluation.test_share=0.7", "--trainer.max_epochs=20", "--model.lr=0.02"
    )
    for model in ("rnn", "logistic", "naive_bayes"):
        aucs = [case["models"][model]["auc"]["value"] for case in metrics_of(run).values()]
        assert np.mean(aucs) == pytest.approx(0.5, abs=0.12)  # three standard errors
    assert "better than chance" in train.printed.out
    assert "Simulated data" in train.printed.out


def test_a_confound_that_rivals_the_network_is_told_first(train, tmp_path):
    people = [(name, group, "FM"[index % 2]) for index, (name, group) in enumerate(two_groups(10))]
    study = write_study(tmp_path / "study", people, "participant,group,Sex")
    for number, (name, _, _) in enumerate(people[10:]):
        write_looks(study / "gaze" / f"{name}.csv", ["toy", "face"] * (100 + number))
    run = train(study, "--evaluation.test_share=0.5")
    case = metrics_of(run)["ASD"]
    assert list(case["confounds"]) == ["sampling rate", "recording length", "share of lost samples", "sex"]
    assert case["confounds_near_the_model"] == ["recording length"]
    assert case["confounds"]["share of lost samples"]["auc"]["value"] == 0.5
    page = (run / "report.html").read_text()
    assert page.index("recording length alone tells ASD from TD") < page.index("<h2>")


def test_the_permutation_test_trains_again_on_shuffled_labels(train, tmp_path):
    study = write_study(tmp_path / "study", two_groups(16))
    run = train(study, "--evaluation.permutations=4", "--evaluation.test_share=0.6", "--model.lr=0.03")
    assert metrics_of(run)["ASD"]["permutation_test"]["p_auc"] == 1 / 5
    assert len(list(run.glob("fits/*/history.csv"))) == 5
    assert {row["split"] for row in rows_of(run / "splits.csv")} == {"0"}


def test_short_recordings_count_and_empty_ones_are_named(train, tmp_path):
    study = write_study(tmp_path / "study", two_groups(4), seconds=2)
    write_looks(study / "gaze" / "td0.csv", [""] * 10)
    run = train(study)
    assert "td0 has no usable gaze" in train.printed.err
    assert Counter(row["participant"][:2] for row in rows_of(run / "splits.csv")) == {"td": 3, "as": 3}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--data.inputs=[movement]", "needs x and y"),
        ("--data.window_s=0", "window_s"),
        ("--model.hidden=0", "hidden"),
        ("--evaluation.test_share=0.99", "too few"),
        ("--evaluation.baselines=[forest]", "forest"),
    ],
)
def test_a_bad_option_is_refused_before_the_run_has_a_folder(train, tmp_path, option, message):
    run = train(write_study(tmp_path / "study", two_groups(4), seconds=2), option, status=2)
    assert message in train.printed.err
    assert not run.exists()


@pytest.mark.parametrize(
    ("preset", "layers", "hidden"), [("rnn_128", 3, 128), ("rnn_256", 3, 256), ("rnn_512", 2, 512)]
)
def test_presets_have_the_papers_sizes(preset, layers, hidden):
    config = Config(task_named("fxs"), ["--preset", preset, "--data.study", "unused"])
    module = GazeClassifier(**config.options("model"))
    module.network = AttentionGRU(6, 6, **module._architecture())
    for gru in (module.network.encoder, module.network.decoder):
        assert (gru.num_layers, gru.hidden_size) == (layers, hidden)
    optimizer, settings = module.configure_optimizers()["optimizer"], config.config
    assert isinstance(optimizer, torch.optim.SGD) and optimizer.defaults["momentum"] > 0
    assert (settings.trainer.max_epochs, settings.trainer.gradient_clip_val) == (1000, 0.5)
    assert (settings.data.window_s, settings.data.vote_stride, settings.data.lost_as) == (50, 1, "outside")
    assert (settings.evaluation.splits, settings.evaluation.test_share) == (10, 0.2)
    assert settings.evaluation.vote == "majority"


def test_a_preset_trains_and_its_run_predicts_after_a_move(train, cli, tmp_path):
    study = write_study(tmp_path / "study", two_groups(4), points=True, seconds=6)
    run = train(study, "--preset=rnn_128", "--trainer.check_val_every_n_epoch=1", "--data.epoch_windows=64")
    tested = [row for row in rows_of(run / "predictions.csv") if row["model"] == "rnn"]
    moved = shutil.move(run, tmp_path / "elsewhere")
    files = [shutil.copy(study / "gaze" / f"{row['participant']}.csv", tmp_path) for row in tested]
    shutil.rmtree(study)
    cli("predict", moved, *files, "--out", tmp_path / "new.csv")
    predicted = [float(row["probability"]) for row in rows_of(tmp_path / "new.csv")]
    assert predicted == pytest.approx([float(row["probability"]) for row in tested], abs=0.01)


def test_names_stay_text_few_people_are_told_of_and_a_changed_outcome_is_refused(train, tmp_path):
    group = "=../$\\frac{$<b>"
    people = [(name, "TD" if own == "TD" else group) for name, own in two_groups(4)]
    run = train(write_study(tmp_path / "study", people, seconds=4))
    assert [path.name for path in (run / "fits").iterdir()] == ["case-0-split-0"]
    assert rows_of(run / "splits.csv")[0]["case"] == f"'{group}"
    assert "<b>" not in (run / "report.html").read_text()
    assert f"Few people were tested: 1 of {group} and 1 of TD" in train.printed.out

    Run(run).write_manifest({key: value for key, value in Run(run).manifest.items() if key != "predictor"})
    path = run / "fits/case-0-split-0/outcome.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"models": {"rnn": {}}}))
    train(tmp_path / "study", status=2)
    assert "outcome.json is of another split" in train.printed.err
