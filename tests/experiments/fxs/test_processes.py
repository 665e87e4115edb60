"""Runs in processes of their own: several to a fit, several fits at once, and killed."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from gaze_studies import QUICK, rows_of, two_groups, weights_of, write_study

from dyadscope.runs import Run

COMMAND = [shutil.which("dyadscope", path=Path(sys.executable).parent) or "dyadscope", "train-fxs"]


def probabilities(run, case):
    rows = [row for row in rows_of(run / "predictions.csv") if row["case"] == case]
    return {(row["model"], row["split"], row["participant"]): float(row["probability"]) for row in rows}


def test_two_processes_score_and_train_as_one_does(cli, tmp_path):
    # With one batch to a recording, A has three test batches and B has one, for two processes.
    tested = {"TD": 1, "A": 2, "B": 0, "C": 1}
    people = [
        (f"{group}{number}", group, "test" if number < count else "train")
        for group, count in tested.items()
        for number in range(count + 3)
    ]
    study = write_study(tmp_path / "study", people, "participant,group,split", points=True)
    options = ["--data.study", study, *QUICK, "--data.vote_batch_size=86", "--data.batch_size=24", "--jobs=1"]
    one, two = tmp_path / "one", tmp_path / "two"
    cli("train-fxs", *options, "--run_dir", one)

    # Keep the checkpoints of A and B, so that they are only scored, and let C train again.
    shutil.copytree(one, two, ignore=shutil.ignore_patterns("outcome.json", "case-2-*", "predictions.csv"))
    manifest = Run(two).manifest
    del manifest["predictor"]
    Run(two).write_manifest(manifest)
    subprocess.run([*COMMAND, *options, "--run_dir", two, "--trainer.devices=2"], check=True, timeout=300)

    for case, count in (("A", 3), ("B", 1)):
        assert len({key[2] for key in probabilities(two, case)}) == count
        assert probabilities(two, case) == pytest.approx(probabilities(one, case), abs=1e-6)
    assert torch.allclose(weights_of(one, "case-2-split-0"), weights_of(two, "case-2-split-0"), atol=1e-4)
    assert (
        json.loads((two / "metrics.json").read_text())["cases"]["B"]["models"]["rnn"]["auc"]["value"] is None
    )


def test_a_killed_run_goes_on_and_repeats_no_finished_split(cli, tmp_path):
    study = write_study(tmp_path / "study", two_groups())
    options = ["--data.study", study, *QUICK, "--trainer.max_epochs=12", "--evaluation.splits=4"]
    options += ["--checkpoint_every_s=0"]
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    with subprocess.Popen(
        [*COMMAND, *options, "--run_dir", killed, "--jobs=2"], stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None and not (killed / "fits/case-0-split-3/resume.ckpt").exists():
            time.sleep(0.005)
        process.kill()
        process.communicate(timeout=60)  # returns once the workers, which share the pipe, have ended too
    finished = {path: path.stat().st_mtime_ns for path in killed.glob("fits/*/outcome.json")}
    assert 2 <= len(finished) < 4

    assert "Resuming case-0-split-3" in cli("train-fxs", *options, "--run_dir", killed, "--jobs=1").err
    cli("train-fxs", *options, "--run_dir", whole, "--jobs=1")
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    for fit in ("case-0-split-0", "case-0-split-3"):
        assert torch.allclose(weights_of(killed, fit), weights_of(whole, fit), atol=1e-6)
    assert probabilities(killed, "ASD") == pytest.approx(probabilities(whole, "ASD"), abs=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_splits_share_a_gpu_and_predict_agrees(cli, tmp_path):
    study, run = write_study(tmp_path / "study", two_groups()), tmp_path / "run"
    options = ["--data.study", study, *QUICK, "--trainer.accelerator=auto", "--model.lr=0.03"]
    command = [*COMMAND, *options, "--run_dir", run, "--evaluation.splits=2", "--jobs=2"]
    assert "cuda" in subprocess.run(command, check=True, timeout=300, capture_output=True, text=True).stderr
    cli("predict", run, study, "--out", tmp_path / "new.csv")
    assert [row["predicted"] for row in rows_of(tmp_path / "new.csv")] == [group for _, group in two_groups()]
