"""Training that is stopped, runs out of room or diverges."""

import errno
import os
import signal
from itertools import count
from pathlib import Path

import gaze_studies
import pytest
import torch
from behaviour_studies import arguments, same_weights, train, write_study

from dyadscope.runs import Run

STOP_EARLY = (
    '--trainer.callbacks={"class_path": "EarlyStopping", '
    '"init_args": {"monitor": "train/loss", "patience": 1, "min_delta": 99}}'
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


def fail_writes(monkeypatch, fails):
    """The disk is full for each file of which `fails` is true."""
    replace = Path.replace

    def unless_full(partial, target):
        if fails(target):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(partial, target)

    monkeypatch.setattr(Path, "replace", unless_full)


def test_a_run_whose_every_write_fails_once_ends_as_an_unbroken_one(cli, study, tmp_path, monkeypatch):
    run, failed = tmp_path / "run", []
    command = arguments(study, run, "--protocol.refit=0", "--checkpoint_every_s=0")
    unbroken = train(study, tmp_path / "unbroken", "--protocol.refit=0")
    fail_writes(monkeypatch, lambda path: path.name not in failed and not failed.append(path.name))
    while "summary.txt" not in failed:
        told = cli(*command, status=1).err
        assert f"{failed[-1]}: {os.strerror(errno.ENOSPC)}" in told
        assert not Run(run).finished and not list(run.rglob(".partial*"))
    cli(*command)
    assert {"run.json", "resume.ckpt", "model.ckpt", "metrics.json", "report.html"} <= set(failed)
    assert same_weights(run, unbroken) and Run(run).metrics == Run(unbroken).metrics
    assert {path.name for path in run.rglob("[!.]*")} == {path.name for path in unbroken.rglob("[!.]*")}


@pytest.mark.parametrize(
    ("options", "epochs"),
    [
        (["--data.workers=1", "--trainer.max_epochs=3"], 3),
        (["--trainer.max_epochs=9", "--trainer.max_steps=10"], 3),
        (["--trainer.max_epochs=9", STOP_EARLY], 2),
    ],
    ids=["loader processes", "max_steps", "early stopping"],
)
def test_a_resumed_fit_repeats_an_unbroken_one(cli, study, tmp_path, monkeypatch, options, epochs):
    options = [*options, "--protocol.refit=0", "--checkpoint_every_s=0"]
    unbroken, run = train(study, tmp_path / "unbroken", *options), tmp_path / "run"
    with monkeypatch.context() as patch:
        fail_writes(patch, lambda path: path.name == "model.ckpt")
        cli(*arguments(study, run, *options), status=1)
    assert "Resuming" in cli(*arguments(study, run, *options)).err
    assert same_weights(run, unbroken) and len(Run(run).history("model")) == epochs
    assert str(Run(run).history("model")) == str(Run(unbroken).history("model"))


def test_a_plateau_schedule_misses_no_epoch_when_resumed(cli, study, tmp_path, monkeypatch):
    options = ["--model.optimizer=sgd", "--trainer.max_epochs=4", "--checkpoint_every_s=0"]
    saves = count(1)
    fail_writes(monkeypatch, lambda path: path.name == "history.csv" and next(saves) < 4)
    for steps in range(3):
        cli(*arguments(study, tmp_path, *options), status=1)
        assert torch.load(Run(tmp_path).resume_point("model"))["lr_schedulers"][0]["last_epoch"] == steps


def test_ctrl_c_reaches_a_caller_in_python_whose_handlers_stand(study, tmp_path, monkeypatch):
    def press(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Run, "write_history", press)
    before = list(map(signal.getsignal, signal.Signals))
    with pytest.raises(KeyboardInterrupt):
        train(study, tmp_path, "--checkpoint_every_s=0")
    assert list(map(signal.getsignal, signal.Signals)) == before


def test_the_last_epoch_is_always_validated(study, tmp_path):
    options = ["--trainer.max_epochs=3", "--trainer.check_val_every_n_epoch=2", "--protocol.refit=0"]
    history = Run(train(study, tmp_path, *options)).history("model")
    assert ["val/mAP" in row for row in history] == [False, True, True]


@pytest.mark.parametrize("option", ["max_epochs=0", "max_steps=0", "limit_train_batches=0", "max_epochs=-1"])
def test_a_run_that_would_learn_nothing_is_refused(cli, study, tmp_path, option):
    assert "--trainer.max_epochs" in cli(*arguments(study, tmp_path, f"--trainer.{option}"), status=2).err
    assert not Run(tmp_path).begun


@pytest.mark.parametrize("lr", ["1e12", "1e30"])
@pytest.mark.parametrize("task", ["tal", "fxs"])
def test_training_that_diverges_stops_with_a_message(cli, study, tmp_path, task, lr):
    run = tmp_path / "run"
    command = arguments(study, run)
    if task == "fxs":
        gaze = gaze_studies.write_study(tmp_path / "study", gaze_studies.two_groups())
        command = ["train-fxs", "--data.study", gaze, "--run_dir", run, *gaze_studies.QUICK, "--jobs=1"]
    assert "Lower --model.lr" in cli(*command, f"--model.lr={lr}", status=2).err
    assert not list(run.glob("fits/*/model.ckpt")) and not (run / "metrics.json").exists()
