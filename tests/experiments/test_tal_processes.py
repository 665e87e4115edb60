"""`train-tal` on two processes, on a GPU, and after a kill."""

import json
import signal
import subprocess
import time

import pytest
import torch
from behaviour_studies import (
    DYADSCOPE,
    arguments,
    metrics,
    same_weights,
    train,
    train_apart,
    weights,
    write_study,
)

TWO = ["--trainer.accelerator=cpu", "--trainer.devices=2"]


def assert_one_process_scores_the_same(cli, study, run):
    cli("predict", run, study, "--out", run.parent / "alone.json")
    alone = json.loads(cli("score", study, run.parent / "alone.json", "--subset=test", "--json").out)["mAP"]
    assert alone["0.1"] > 0
    assert alone == pytest.approx({key: metrics(run)["test"]["mAP"][key]["value"] for key in alone}, abs=1e-4)


@pytest.mark.parametrize(
    ("tested", "options"),
    [
        (3, ["--data.batch_size=3", "--model.jitter=0"]),
        # Batches of 3 and 1, so that one process has nothing to train on in the second.
        (1, ["--preset=paper", "--data.batch_size=3", "--protocol.step_frames=16"]),
    ],
    ids=["odd recordings", "fewer recordings than processes"],
)
def test_two_processes_train_and_score_as_one_does(cli, tmp_path, tested, options):
    study = write_study(tmp_path / "study", [("train", 5), ("test", tested)])
    options = [*options, "--trainer.precision=32-true"]
    printed = train_apart(study, tmp_path / "two", *options, *TWO).stdout
    assert printed.count("Average precision on") == 1
    assert_one_process_scores_the_same(cli, study, tmp_path / "two")

    one = train(study, tmp_path / "one", *options, "--trainer.accelerator=cpu")
    # Adam magnifies rounding in the keys' bias, whose true gradient is 0.
    ours, theirs = (
        {k: v for k, v in weights(run).items() if "qkv.bias" not in k} for run in (one, tmp_path / "two")
    )
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["killed", "ctrl-c"])
def test_a_stopped_run_goes_on_to_the_same_weights(cli, tmp_path, stop):
    study, run = write_study(tmp_path / "study"), tmp_path / "run"
    options = ["--protocol.per_behaviour=true", "--trainer.max_epochs=6", "--trainer.accelerator=cpu"]
    command = [DYADSCOPE, *arguments(study, run, *options, "--checkpoint_every_s=0")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (run / "fits/behaviour2/resume.ckpt").exists():
            time.sleep(0.005)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert "not finished" in cli("predict", run, study, "--out", tmp_path / "early.json", status=2).err

    finished = (run / "fits/behaviour1/model.ckpt").stat().st_mtime_ns
    assert "Resuming behaviour2" in cli(*arguments(study, run, *options)).err
    assert (run / "fits/behaviour1/model.ckpt").stat().st_mtime_ns == finished
    unbroken = train(study, tmp_path / "unbroken", *options)
    assert same_weights(run, unbroken) and metrics(run) == metrics(unbroken)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("strategy", ["auto", "ddp"])
def test_a_gpu_is_found_and_used(cli, tmp_path, preset, strategy):
    study, run = write_study(tmp_path / "study"), tmp_path / "run"
    told = train_apart(study, run, "--preset", preset, "--trainer.strategy", strategy).stderr
    assert "cuda" in told
    assert_one_process_scores_the_same(cli, study, run)
