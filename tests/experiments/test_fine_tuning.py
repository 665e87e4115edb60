"""A run starts from another's weights, and never tests the people whom that one was trained on."""

import gaze_studies
import pytest
import torch
from behaviour_studies import edit, rename_people, train, write_study
from gaze_studies import rows_of

import dyadscope

FROZEN = ["--model.optimizer=torch.optim.SGD", "--model.optimizer.lr=0"]
GAZE = [*gaze_studies.QUICK, "--evaluation.splits=2", "--jobs=1"]


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    return train(write_study(folder / "study"), folder / "run")


def state(run, fit="model-refit"):
    return torch.load(run / "fits" / fit / "model.ckpt")["state_dict"]


def test_other_behaviours_get_new_heads_on_the_parents_weights(cli, parent, tmp_path):
    study = rename_people(write_study(tmp_path / "study", points=True), "new")
    run = train(study, tmp_path / "run", f"--from_run={parent}", *FROZEN)
    before, after = state(parent), state(run)
    alike = [key for key in before if key.startswith("network.") and before[key].shape == after[key].shape]
    assert len(before) > len(alike) > len(before) / 2
    assert all(torch.equal(before[key], after[key]) for key in alike if key.endswith(".weight"))
    assert set(dyadscope.open_run(run).metrics["test"]["AP"]) >= {"look", "smile"}
    cli("predict", run, parent.parent / "study", "--out", tmp_path / "out.csv")
    rows = rows_of(tmp_path / "out.summary.csv")
    assert {row["recording"] for row in rows if row["in_training"] == "yes"} == {f"r{n}" for n in range(5)}


def test_the_parents_people_are_never_tested(cli, parent, tmp_path):
    study = write_study(tmp_path / "study")
    edit(study, lambda database: [entry.pop("subset") for entry in database.values()])
    run = train(study, tmp_path / "run", f"--from_run={parent}", "--protocol.folds=2")
    tested = {row["person"] for row in rows_of(run / "splits.csv") if row["role"] == "test"}
    assert tested == {"child-r5", "child-r6", "child-r7"}


def test_a_network_option_beside_a_parent_is_refused(cli, parent, tmp_path):
    study = write_study(tmp_path / "study")
    refused = cli("train-tal", f"--data.study={study}", f"--from_run={parent}", "--model.width=48", status=2)
    assert "--model.width would have no effect" in refused.err


def test_a_gaze_run_starts_from_another_without_its_people(cli, tmp_path):
    first, people = tmp_path / "first", gaze_studies.two_groups()
    cli(
        "train-fxs",
        f"--data.study={gaze_studies.write_study(tmp_path / 'a', people)}",
        f"--run_dir={first}",
        *GAZE,
    )
    others = [(f"new{name}", group) for name, group in people]
    study, run = gaze_studies.write_study(tmp_path / "b", people + others), tmp_path / "second"
    cli("train-fxs", f"--data.study={study}", f"--run_dir={run}", f"--from_run={first}", *GAZE, *FROZEN)

    trained = {row["participant"] for row in rows_of(first / "splits.csv") if row["role"] != "test"}
    tested = {row["participant"] for row in rows_of(run / "predictions.csv")}
    assert tested and not tested & trained
    before, after = state(first, "case-0-split-0"), state(run, "case-0-split-0")
    assert torch.equal(before["network.encoder.weight_hh_l0"], after["network.encoder.weight_hh_l0"])

    again = ["train-fxs", f"--data.study={study}", f"--run_dir={tmp_path / 'third'}"]
    assert "no effect" in cli(*again, f"--from_run={first}", "--data.window_s=7", status=2).err
