"""A researcher's own backbone, optimizer, scheduler, loggers and callbacks get the whole protocol."""

import subprocess
import sys

import gaze_studies
import numpy as np
import pytest
import torch
from behaviour_studies import arguments, write_study
from gaze_studies import rows_of
from lightning import Callback
from torch import nn

import dyadscope

GAZE = [*gaze_studies.QUICK, "--evaluation.splits=2", "--jobs=1"]
SMALL = {
    "tal": {"trainer": {"max_epochs": 2}, "data": {"epoch_batches": 4, "crop_steps": 48}},
    "fxs": {"trainer": {"max_epochs": 2}, "data": {"epoch_windows": 128}, "evaluation": {"splits": 2}},
}


class Mixer(nn.Module):
    def __init__(self, channels, width=10):
        super().__init__()
        self.mix = nn.Linear(channels, width)

    def forward(self, x, mask):
        return self.mix(x).relu()


@pytest.fixture(params=["tal", "fxs"])
def task(request):
    return request.param


@pytest.fixture
def study(task, tmp_path):
    if task == "tal":
        return write_study(tmp_path / "study")
    return gaze_studies.write_study(tmp_path / "study", gaze_studies.two_groups())


@pytest.fixture
def command(task, study, tmp_path):
    def command(*options):
        if task == "tal":
            return arguments(study, tmp_path / "run", *options)
        return ["train-fxs", f"--data.study={study}", f"--run_dir={tmp_path / 'run'}", *GAZE, *options]

    return command


def shapes(run, name):
    states = [torch.load(path)["state_dict"] for path in run.glob("fits/*/model.ckpt")]
    return {tuple(state[f"network.backbone.{name}"].shape) for state in states}


def test_a_backbone_is_trained_reported_and_predicts_once_trusted(cli, command, study, tmp_path):
    run, out = tmp_path / "run", tmp_path / "out.csv"
    cli(*command("--model.backbone=own_networks.TinyConv", "--model.backbone.width=7"))
    assert shapes(run, "convolve.bias") == {(7,)}
    assert (run / "report.html").exists()

    assert "--trust_files" in cli("predict", run, study, "--out", out, status=2).err
    cli("predict", run, study, "--out", out, "--trust_files")
    assert len(rows_of(out)) == len(dyadscope.predict(run, study, trust_files=True)) > 0

    again = [command()[0], "--config", run / "config.yaml", "--run_dir", run]
    assert "--trust_files" in cli(*again, status=2).err
    assert "already finished" in cli(*again, "--trust_files").err


def test_the_api_takes_classes_and_objects(task, study, tmp_path):
    class Optimizers(Callback):
        seen = set()  # noqa: RUF012

        def on_train_epoch_end(self, trainer, module):
            [optimizer] = trainer.optimizers
            self.seen.add((type(optimizer), optimizer.defaults["momentum"]))

    model = {
        "backbone": Mixer,
        "backbone.width": np.int64(5),
        "optimizer": torch.optim.SGD,
        "optimizer.momentum": 0.5,
    }
    settings = SMALL[task] | {"model": model}
    settings["trainer"] = settings["trainer"] | {"callbacks": [Optimizers()]}
    run = dyadscope.train(task, study, tmp_path / "run", **settings)
    assert shapes(run.folder, "mix.bias") == {(5,)}
    assert Optimizers.seen == {(torch.optim.SGD, 0.5)}
    assert isinstance(dyadscope.predict(run, study), list)  # a run made here needs no trust


def test_lightnings_own_parts_work_and_each_fit_is_named(cli, task, command, tmp_path):
    cli(
        *command(
            "--model.optimizer=torch.optim.SGD",
            "--model.optimizer.lr=0.5",
            "--model.scheduler=torch.optim.lr_scheduler.ExponentialLR",
            "--model.scheduler.gamma=0.1",
            "--trainer.logger=CSVLogger",
            f"--trainer.logger.save_dir={tmp_path / 'logs'}",
            "--trainer.callbacks+=ModelCheckpoint",
            "--trainer.callbacks+=LearningRateMonitor",
            "--trainer.callbacks+=EarlyStopping",
            f"--trainer.callbacks.monitor=val/{'mAP' if task == 'tal' else 'loss'}",
        )
    )
    fits = {path.parent.name for path in tmp_path.glob("run/fits/*/model.ckpt")}
    assert len(fits) > 1
    assert {path.parents[1].name for path in tmp_path.glob("run/fits/*/checkpoints/*.ckpt")} == fits
    logs = {path.parents[1].name: rows_of(path) for path in tmp_path.glob("logs/**/metrics.csv")}
    assert logs.keys() == fits
    rates = {float(row["lr-SGD"]) for rows in logs.values() for row in rows if row["lr-SGD"]}
    assert sorted(rates) == pytest.approx([0.05, 0.5])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--model.backbone.width=3"], "model.backbone"),
        (["--model.backbone=own_networks.TinyConv", "--model.backbone.wdith=3"], "wdith"),
        (["--model.backbone=own_networks.Pooled"], "(batch, steps"),
        (["--model.backbone=own_networks.Missing"], "own_networks.Missing"),
        (["--model.scheduler_interval=step"], "model.scheduler_interval"),
        (["--model.optimizer=torch.optim.SGD", "--model.optimizer.betas=1"], "betas"),
        (["--model.optimizer=torch.optim.SGD", "--model.optimizer.lr=-1"], "Invalid learning rate"),
        (["--trainer.callbacks=EarlyStopping", "--trainer.callbacks.monitor=val/nope"], "is not logged"),
    ],
)
def test_a_mistake_in_a_class_option_is_named(cli, command, options, named):
    assert named in cli(*command(*options), status=2).err


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("tal", ["--model.kind=paper", "--model.width=48"]),
        ("tal", ["--model.backbone=own_networks.TinyConv", "--model.width=48"]),
        ("tal", ["--data.crop=false", "--data.crop_steps=32"]),
        ("tal", ["--extract.streams=audio"]),
        ("fxs", ["--model.backbone=own_networks.TinyConv", "--model.hidden=48"]),
    ],
)
def test_an_option_with_no_effect_is_refused(cli, command, options, tmp_path):
    assert f"{options[-1].partition('=')[0]} would have no effect" in cli(*command(*options), status=2).err
    assert not (tmp_path / "run").exists()


def test_a_users_package_that_hides_ours_is_named(tmp_path):
    (tmp_path / "experiments").mkdir()
    (tmp_path / "experiments/__init__.py").touch()
    code = "import dyadscope; dyadscope.open_run('run')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert str(tmp_path / "experiments") in done.stderr.splitlines()[-1]


def test_importing_dyadscope_is_light():
    code = "import sys, dyadscope; dyadscope.train; assert not {'torch', 'lightning'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_one_cycle_schedule_is_given_each_fits_length(cli, command, tmp_path):
    cycle = ["--model.scheduler=torch.optim.lr_scheduler.OneCycleLR", "--model.scheduler.max_lr=0.01"]
    cli(*command("--model.optimizer=torch.optim.SGD", *cycle, "--model.scheduler_interval=step"))
    assert dyadscope.open_run(tmp_path / "run").finished


class IgnoresMask(Mixer):
    def forward(self, x, mask):
        return super().forward(x - x.mean(1, keepdim=True) + x.std(1, keepdim=True), mask)


def test_padding_does_not_change_a_backbones_test_score(tmp_path):
    study = write_study(tmp_path / "study")
    run = dyadscope.train("tal", study, tmp_path / "run", model={"backbone": IgnoresMask}, **SMALL["tal"])
    again = dyadscope.evaluate(run, study)["test"]["mAP"]["mean"]["value"]
    assert again == pytest.approx(run.metrics["test"]["mAP"]["mean"]["value"], abs=1e-6)
