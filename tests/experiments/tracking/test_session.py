"""The real W&B clients, against a stand-in on 127.0.0.1."""

import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import behaviour_studies
import gaze_studies
import pytest
from behaviour_studies import DYADSCOPE, metrics
from gaze_studies import rows_of
from wandb_server import StandIn

import experiments.sweeps

SHIPPED = Path(experiments.sweeps.__file__).parent
PLANTED = "zq7"  # in every name of the user's
QUICK = {
    "tal": {"trainer.max_epochs": 2, "data.epoch_batches": 4, "data.crop_steps": 48, "model.levels": None},
    "fxs": {"trainer.max_epochs": 2, "data.epoch_windows": 128, "data.window_s": 3, "evaluation.splits": 2},
}


@pytest.fixture
def server():
    with StandIn() as stand_in:
        yield stand_in
        stand_in.shutdown()


@pytest.fixture
def home(tmp_path):
    """A working folder that is a git repository, with a telling name and remote."""
    folder = tmp_path / f"{PLANTED}-lab"
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", f"/{PLANTED}.git"], check=True)
    return folder


def planted_study(task, root):
    if task == "fxs":
        people = [
            (f"{PLANTED}-{n}", "TD" if n % 2 else f"{PLANTED}-case", f"{PLANTED}{n % 3}") for n in range(12)
        ]
        return gaze_studies.write_study(root, people, f"participant,group,{PLANTED}_site")
    behaviour_studies.write_study(root)
    for path in (root / "features").iterdir():
        path.rename(path.with_name(f"{PLANTED}{path.name}"))
    text = (root / "annotations.json").read_text()
    (root / "annotations.json").write_text(re.sub(r'"(r\d|child|smile)', rf'"{PLANTED}\1', text))
    return root


def call(server, home, *command, status=0, **variables):
    environment = server.environment(home) | variables
    done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def curve(server, run, fit, metric):
    key = f"{fit}/{metric}"
    return [(one[f"{fit}/epoch"], one[key]) for one in server.histories[run] if key in one]


def assert_nothing_leaked(server, home):
    assert len(server.traffic) > 4
    secrets = [PLANTED, str(home.parent), sys.prefix, ".ckpt", ".npy", ".csv", "Traceback"]
    for request in server.traffic:
        assert [word for word in secrets if word.encode() in request] == [], request[:2000]
        assert request.startswith((b"POST /graphql", b"POST /files/", b"PUT /put/"))
        assert f'"{socket.gethostname()}"'.encode() not in request or b"CreateAgent" in request
    for name in server.files:
        assert re.fullmatch(r"\w+/(config.yaml|wandb-summary.json|media/images/test/plot\w+.png)", name)


@pytest.mark.parametrize(("task", "metric"), [("tal", "val/mAP"), ("fxs", "val/auc")])
def test_an_agent_runs_the_shipped_sweep(cli, server, home, task, metric):
    study = planted_study(task, home / f"{PLANTED}-study")
    values = QUICK[task] | {"trainer.accelerator": "cpu"}
    server.trials = [
        values,
        values | {"trainer.devices": 2},
    ]  # which makes them the same run but for W&B's id
    call(server, home, "wandb", "sweep", SHIPPED / f"{task}.yaml")
    told = call(server, home, "wandb", "agent", "--count=2", "lab/dyadscope/s1", DYADSCOPE_STUDY=str(study))
    assert "Training on 1 × cpu" in told and "Training on 2 × cpu" in told
    assert server.exit_codes == {"trial1": 0, "trial2": 0} and server.configs.keys() == {"trial1", "trial2"}

    cli("rank", task, home / "runs/sweep-s1")
    rows = rows_of(home / "runs/sweep-s1/results.csv")
    assert len(rows) == 2
    for row in rows:
        logged = server.logged(row["trial"])
        assert logged[metric] == pytest.approx(float(row[metric])) and logged[metric] > 0
        assert not any(key.startswith("test/") for key in logged)
        for fit in ["model"] if task == "tal" else ["case-0-split-0", "case-0-split-1"]:
            sent = curve(server, row["trial"], fit, "train/loss")
            kept = rows_of(home / "runs/sweep-s1" / row["trial"] / "fits" / fit / "history.csv")
            assert sent == [(epoch, pytest.approx(float(kept[epoch - 1]["train/loss"]))) for epoch in (1, 2)]
            last = (2, pytest.approx(float(kept[-1][metric])))
            assert curve(server, row["trial"], fit, metric)[-1] == last
    assert_nothing_leaked(server, home)


def test_an_offline_run_sends_nothing_until_it_is_synced(server, home):
    study, run = planted_study("fxs", home / "study"), home / f"{PLANTED}-run"
    options = ["--data.study", study, "--run_dir", run, "--config", json.dumps(QUICK["fxs"]), "--jobs=2"]
    told = call(server, home, DYADSCOPE, "train-fxs", *options, "--wandb=offline")
    assert server.traffic == []
    assert "wandb: null" in (run / "config.yaml").read_text()

    call(server, home, "sh", "-c", re.search("To send it: (.*)", told)[1])
    [name] = server.exit_codes
    auc = metrics(run)["cases"][f"{PLANTED}-case"]["models"]["rnn"]["auc"]["value"]
    assert server.logged(name)["test/case1/rnn/auc"] == auc
    assert server.configs[name]["data.window_s"] == {"value": 3}
    for fit in ("case-0-split-0", "case-0-split-1"):  # each in a worker process
        assert [epoch for epoch, _ in curve(server, name, fit, "train/loss")] == [1, 2]
    assert any(content.startswith(b"\x89PNG") for content in server.files.values())

    call(server, home, DYADSCOPE, "train-fxs", *options, "--wandb")
    assert server.configs.keys() == {name}, "one folder is one W&B run"
    assert_nothing_leaked(server, home)


def test_a_resumed_fit_sends_its_earlier_epochs_too(server, home):
    shutil.copytree(Path(__file__).parents[2] / "stored/run-1", home, dirs_exist_ok=True)
    options = "--config=stopped/config.yaml", "--run_dir=stopped", "--wandb"
    assert "Resuming" in call(server, home, DYADSCOPE, "train-tal", *options)
    [name] = server.exit_codes
    assert curve(server, name, "model", "train/loss") == [
        (float(row["epoch"]), pytest.approx(float(row["train/loss"])))
        for row in rows_of(home / "stopped/fits/model/history.csv")
    ]


BACKBONE = """
import torch

class Net(torch.nn.Linear):
    def __init__(self, channels, zq7_width):
        super().__init__(channels, zq7_width)

    def forward(self, x, mask):
        return super().forward(x)
"""


def test_a_sweep_varies_an_own_backbone_and_sends_none_of_its_text(cli, server, home):
    (home / "zq7_networks.py").write_text(BACKBONE)
    parameters = {"model.backbone.zq7_width": {"values": [4, 8]}}
    sweep = {"method": "grid", "command": ["train-tal", "${args}"], "parameters": parameters}
    (home / "typed.yaml").write_text(json.dumps(sweep))
    parameters["model.backbone"] = {"value": "zq7_networks.Net"}
    (home / "named.yaml").write_text(json.dumps(sweep))
    options = ["--study", planted_study("tal", home / "study"), "--config", json.dumps(QUICK["tal"])]

    def run(file, *more, status=0):
        return call(server, home, DYADSCOPE, "sweep", file, *options, *more, status=status)

    assert "--trust_files" in run("named.yaml", status=2)
    run("named.yaml", "--trust_files", "--out=named")
    run("typed.yaml", "--model.backbone=zq7_networks.Net", "--out=typed", "--wandb")
    assert list(server.exit_codes.values()) == [0, 0]
    assert_nothing_leaked(server, home)

    for trial in home.glob("typed/trial-*"):  # as an agent leaves them, so the values come from the runs
        shutil.copytree(trial, home / "agent" / trial.name, ignore=shutil.ignore_patterns(".wandb"))
    cli("rank", home / "typed.yaml", home / "agent")
    typed, named, agent = (
        {row["model.backbone.zq7_width"]: row["val/mAP"] for row in rows_of(home / name / "results.csv")}
        for name in ("typed", "named", "agent")
    )
    assert typed.keys() == {"4", "8"} and typed == named == agent


STOCK_TRAINER = """
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import LearningRateMonitor, ModelCheckpoint
from lightning_modules.loggers import PrivateWandbLogger

class Model(LightningModule):
    def __init__(self, lr, study, optimizer, zq7):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        print("zq7")
        self.log_dict({"train/loss": 0.25, "train/zq7/f1": 1.0, "zq7": 1.0}, on_step=False, on_epoch=True)
        return self.layer(batch).sum()

    def configure_optimizers(self):
        return torch.optim.SGD([{"params": self.parameters(), "name": "zq7"}], 0.1)

callbacks = [LearningRateMonitor(), ModelCheckpoint()]
trainer = Trainer(max_epochs=2, accelerator="cpu", logger=PrivateWandbLogger(), callbacks=callbacks)
trainer.fit(Model(0.5, "zq7-study", "zq7.Optimizer", 3), torch.ones(1, 1))
raise ValueError("zq7")
"""


def test_the_logger_sends_only_listed_values_under_a_stock_trainer(server, home):
    (home / f"{PLANTED}.py").write_text(STOCK_TRAINER)
    printed = call(server, home, sys.executable, f"{PLANTED}.py", status=1)
    assert "ValueError: zq7" in printed
    [name] = server.exit_codes
    assert [(one["epoch"], one["train/loss"]) for one in server.histories[name]] == [(0, 0.25), (1, 0.25)]
    assert server.configs[name].keys() == {"lr", "_wandb"} and list(home.rglob("*.ckpt"))
    assert_nothing_leaked(server, home)


def test_a_failed_run_is_marked_so_and_its_message_stays_here(server, home):
    arguments = behaviour_studies.arguments(
        planted_study("tal", home / "study"), home / "run", "--model.lr=1e30"
    )
    assert "loss became" in call(server, home, DYADSCOPE, *arguments, "--wandb", status=2)
    assert list(server.exit_codes.values()) == [1]
    assert not any(b"loss became" in request for request in server.traffic)
    assert_nothing_leaked(server, home)


def test_lightnings_own_logger_is_refused(cli, tmp_path):
    arguments = behaviour_studies.arguments(
        behaviour_studies.write_study(tmp_path / "study"), tmp_path / "run"
    )
    logger = ["--trainer.logger=WandbLogger", "--trainer.logger.offline=true"]
    assert "Use --wandb" in cli(*arguments, *logger, status=2).err


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("task", ["tal", "fxs"])
def test_a_default_run_opens_no_connection(server, home, task):
    """Even for someone who is logged in to W&B. strace also sees native code and child processes."""
    trace = home / "trace.txt"
    watch = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-o",
        trace,
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg,execve",
    ]
    options = ["--data.study", planted_study(task, home / "study"), "--config", json.dumps(QUICK[task])]
    assert "Report:" in call(server, home, *watch, DYADSCOPE, f"train-{task}", *options)
    calls = trace.read_text()
    assert "execve(" in calls and "AF_INET" not in calls and "wandb-core" not in calls
    assert server.traffic == []
