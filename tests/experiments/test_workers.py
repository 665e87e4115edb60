"""The pool of worker processes, and how it shares out the machine."""

import multiprocessing
import os
import signal
import sys
import time
from types import SimpleNamespace

import pytest
import torch
from gaze_studies import QUICK, rows_of, two_groups, write_study

from dyadscope.errors import InputError
from experiments.workers import run_in_workers, share, slots_for

forks = pytest.mark.skipif(sys.platform != "linux", reason="forks")
SLOTS = [{"SLOT": "a", "OMP_NUM_THREADS": "1"}, {"SLOT": "b", "OMP_NUM_THREADS": "1"}]


def work(job):
    if job == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if job == "refuse":
        raise InputError("refused")
    if job == "wait":
        time.sleep(280)
    return os.environ["SLOT"], os.getpid()


@forks
def test_a_worker_keeps_its_slot_and_is_replaced_if_it_dies():
    done = list(run_in_workers(lambda: work, [1, 2, "die", 3], SLOTS[:1], "fork"))
    assert [(one.job, one.status) for one in done] == [(1, None), (2, None), ("die", -9), (3, None)]
    assert done[0].result == done[1].result != done[3].result and done[3].result[0] == "a"
    assert {one.result[0] for one in run_in_workers(lambda: work, [1, 2], SLOTS, "fork")} == {"a", "b"}


@forks
def test_an_error_reaches_the_caller_and_ends_the_other_workers():
    others = multiprocessing.active_children()
    with pytest.raises(InputError, match="refused"):
        list(run_in_workers(lambda: work, ["wait", "refuse"], SLOTS, "fork"))
    assert set(multiprocessing.active_children()) <= set(others)


def test_spawned_workers_fit_splits_as_one_process_does(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.workers.cpu_count", lambda: 4)  # two threads each rule out a fork
    options = ["--data.study", write_study(tmp_path / "study", two_groups()), *QUICK, "--evaluation.splits=2"]
    found = []
    for jobs in (1, 2):
        cli("train-fxs", *options, f"--jobs={jobs}", "--run_dir", run := tmp_path / str(jobs))
        found.append([float(row["probability"]) for row in rows_of(run / "predictions.csv")])
    assert found[1] == pytest.approx(found[0], abs=1e-4)


def test_fits_get_gpus_and_cores_of_their_own():
    def shares(*arguments):
        return [(slot.get("CUDA_VISIBLE_DEVICES"), slot["OMP_NUM_THREADS"]) for slot in share(*arguments)]

    assert shares(["4", "5", "7"], 1, 12, None) == [("4", "4"), ("5", "4"), ("7", "4")]
    assert shares(list("01234"), 2, 8, None) == [("0,1", "2"), ("2,3", "2")]
    assert shares(["0"], 1, 8, 2) == [("0", "4"), ("0", "4")]
    assert shares([], 1, 2, None) == [(None, "1"), (None, "1")]
    assert shares([], 2, 2, None) == [(None, "1")]


def test_a_gpu_that_the_user_named_is_not_hidden(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    trainer = SimpleNamespace(num_devices=1, strategy=SimpleNamespace(root_device=torch.device("cuda")))
    for devices, visible in ((1, ["3", "5"]), ([0], [None]), ("1,", [None])):
        assert [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots_for(trainer, devices, None, 8)] == visible
