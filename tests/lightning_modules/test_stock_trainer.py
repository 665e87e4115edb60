"""Both tasks' modules and DataModules under Lightning's own Trainer, CLI, callbacks and loggers."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import behaviour_studies
import gaze_studies
import numpy as np
import pytest
import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.loggers import CSVLogger
from own_networks import Pooled, TinyConv
from torch import nn

import dyadscope
from datamodules.behaviour import BehaviourData
from datamodules.gaze import GazeData
from dyadscope import InputError
from lightning_modules.classifier import GazeClassifier
from lightning_modules.localizer import Localizer

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(many workers|LeafSpec|logging interval|command line arguments)"
)


class Backbone(nn.Module):
    """From the test's own file, and with `channels` as a keyword."""

    def __init__(self, width=8, *, channels):
        super().__init__()
        self.gru = nn.GRU(channels, width, batch_first=True, bidirectional=True)

    def forward(self, x, mask):
        return self.gru(x)[0]


class Behaviour:
    name, module, data_class, metric, tuned = "tal", Localizer, BehaviourData, "mAP", "thresholds"
    options = {"epoch_batches": 20, "crop_steps": 48}  # noqa: RUF012
    write = staticmethod(behaviour_studies.write_study)


class Gaze:
    name, module, data_class, metric, tuned = "fxs", GazeClassifier, GazeData, "sensitivity", "slope"
    options = {"epoch_windows": 640, "window_s": 3}  # noqa: RUF012

    @staticmethod
    def write(root):
        return gaze_studies.write_study(root, gaze_studies.two_groups())


@pytest.fixture(params=[Behaviour, Gaze], ids=lambda task: task.name)
def task(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seed_everything(0, verbose=False)
    task = request.param()
    task.study = task.write(tmp_path / "study")
    task.data = partial(task.data_class, task.study, **task.options)
    return task


def trainer(**options):
    quiet = {
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return Trainer(**{"max_epochs": 2, "accelerator": "cpu", **quiet} | options)


def rows_of(batches):
    return [row for batch in batches for row in batch]


def test_fit_validate_test_predict_and_load(task):
    module, data, fitted = task.module(), task.data(), trainer()
    fitted.fit(module, data)
    assert f"val/{task.metric}" in fitted.validate(module, data, verbose=False)[0]
    [scores] = fitted.test(module, data, verbose=False)
    assert scores[f"test/{task.metric}"] > 0.8
    rows = rows_of(fitted.predict(module, data))
    if task.name == "tal":
        assert {row["label"] for row in rows} == {"look", "smile"} and len(
            {row["recording"] for row in rows}
        ) == 8
    else:
        assert all((row["probability"] > 0.5) == row["participant"].startswith("asd") for row in rows)
        assert len(rows) == len(gaze_studies.two_groups())

    fitted.save_checkpoint("model.ckpt")
    assert str(task.study).encode() not in Path("model.ckpt").read_bytes()
    torch.load("model.ckpt", weights_only=True)
    loaded = task.module.load_from_checkpoint("model.ckpt")
    # The checkpoint brings its own windows and scaling, whatever the DataModule says.
    assert rows_of(trainer().predict(loaded, task.data_class(task.study))) == rows
    assert trainer().test(task.module(), task.data(), ckpt_path="model.ckpt", verbose=False) == [scores]
    assert rows_of(trainer().predict(task.module(), task.data(), ckpt_path="model.ckpt")) == rows


def test_forward_takes_plain_tensors(task):
    module, data = task.module(), task.data()
    trainer(fast_dev_run=True).fit(module, data)
    if task.name == "tal":
        assert module(torch.zeros(3, 40, 6)).presence.shape == (3, 40, 2)
    else:
        assert module(torch.zeros(3, 15, data.encoding.channels)).shape == (3,)


def test_lightnings_callbacks_and_loggers(task):
    metric = f"val/{task.metric}"
    best, stop = ModelCheckpoint(monitor=metric, mode="max"), EarlyStopping(metric, 2, patience=1, mode="max")
    callbacks, logger = [best, stop, LearningRateMonitor()], CSVLogger("logs")
    fitted = trainer(
        max_epochs=9, callbacks=callbacks, logger=logger, enable_checkpointing=True, log_every_n_steps=5
    )
    fitted.fit(task.module(), task.data())
    header = Path(logger.log_dir, "metrics.csv").read_text().splitlines()[0]
    assert fitted.current_epoch == 2 and all(name in header for name in (metric, "train/loss", "lr-"))
    [scores] = fitted.validate(datamodule=task.data(), ckpt_path="best", verbose=False)
    assert scores.keys() >= {metric}

    resumed = trainer(max_epochs=4)
    resumed.fit(task.module(), task.data(), ckpt_path=best.best_model_path)
    assert resumed.current_epoch == 4


def test_seed_everything_reaches_the_batches(task):
    def first_batch(seed):
        seed_everything(seed, verbose=False)
        data = task.data()
        data.setup("fit")
        batch = next(iter(data.train_dataloader()))
        return batch.features if task.name == "tal" else batch.windows

    assert torch.equal(first_batch(1), first_batch(1)) and not torch.equal(first_batch(1), first_batch(2))


def test_your_own_backbone_optimizer_and_scheduler(task):
    module = task.module(
        backbone=partial(Backbone, width=6),
        optimizer=partial(torch.optim.RMSprop, lr=0.02),
        scheduler=partial(torch.optim.lr_scheduler.StepLR, step_size=1, gamma=0.9),
    )
    fitted = trainer(max_epochs=4)
    fitted.fit(module, task.data())
    [optimizer] = fitted.optimizers
    assert type(optimizer) is torch.optim.RMSprop
    assert optimizer.param_groups[0]["lr"] == pytest.approx(0.02 * 0.9**4)
    [scores] = fitted.test(module, task.data(), verbose=False)
    assert scores[f"test/{task.metric}"] > 0.6
    fitted.save_checkpoint("model.ckpt")
    loaded = task.module.load_from_checkpoint("model.ckpt")
    assert loaded.network.backbone.gru.hidden_size == 6
    assert trainer().test(loaded, task.data(), verbose=False) == [scores]


def test_a_backbone_with_no_import_path_is_asked_for_again(task):
    def build(channels):
        return TinyConv(channels)

    fitted = trainer(max_epochs=1)
    fitted.fit(task.module(backbone=build), task.data())
    fitted.save_checkpoint("model.ckpt")
    with pytest.raises(InputError, match="Pass it again"):
        task.module.load_from_checkpoint("model.ckpt")
    assert isinstance(
        task.module.load_from_checkpoint("model.ckpt", backbone=build).network.backbone, TinyConv
    )


def test_mistakes_are_named(task):
    with pytest.raises(InputError, match=r"must give a tensor of \(batch, steps, any width\)"):
        trainer().fit(task.module(backbone=Pooled), task.data())
    with pytest.raises(InputError, match=r"model\.lr would have no effect"):
        task.module(optimizer=torch.optim.Adam, lr=0.5)
    with pytest.raises(InputError, match="untrained"):
        trainer().predict(task.module(), task.data())


def test_a_model_is_never_tested_on_its_training_people(task):
    module = task.module()
    trainer(max_epochs=1).fit(module, task.data())
    if task.name == "tal":
        swap = {"train": "test", "test": "train"}
        behaviour_studies.edit(
            task.study, lambda all: [one.update(subset=swap[one["subset"]]) for one in all.values()]
        )
        with pytest.raises(InputError, match="trained on everyone who would be tested"):
            trainer().test(module, task.data())
    else:
        first, other = task.data(), task.data(split=3, test_share=0.6)
        first.setup("fit")
        trainer().test(module, other, verbose=False)
        assert other.split.test and set(other.split.test) <= set(first.split.test)


def test_a_trained_localizer_is_fine_tuned_on_other_behaviours(tmp_path):
    first = behaviour_studies.write_study(tmp_path / "first")
    second = behaviour_studies.write_study(tmp_path / "second", points=True)
    behaviour_studies.rename_people(second, "new")
    module = Localizer(width=16)
    trainer().fit(module, BehaviourData(first, **Behaviour.options))
    before = module.network.mark.weight.detach().clone()
    trainer(max_steps=1).fit(module, data := BehaviourData(second, **Behaviour.options))
    assert module.spec.behaviours == ["babble", "look", "smile"]
    torch.testing.assert_close(module.network.mark.weight[3:], before, atol=0.03, rtol=0)
    assert trainer().test(module, data, verbose=False)[0]["test/mAP"] > 0.4


@pytest.mark.parametrize(
    "own", [[], ["--model.backbone=own_networks.TinyConv", "--model.optimizer=torch.optim.Adam"]]
)
def test_a_stock_lightning_cli(task, own):
    options = [f"--data.{name}={value}" for name, value in task.options.items()]
    options += [f"--data.study={task.study}", "--trainer.max_epochs=1", "--trainer.accelerator=cpu", *own]
    options += ["--model.backbone.width=7"] * bool(own)
    cli = LightningCLI(task.module, task.data_class, args=["fit", *options])
    checkpoint = cli.trainer.checkpoint_callback.best_model_path
    cli = LightningCLI(task.module, task.data_class, args=["test", *options, f"--ckpt_path={checkpoint}"])
    assert f"test/{task.metric}" in cli.trainer.callback_metrics
    network = task.module.load_from_checkpoint(checkpoint).network
    assert not own or network.backbone.convolve.out_channels == 7


SCRIPT = """
import json, sys
from lightning import Trainer, seed_everything
from {module.__module__} import {module.__name__} as Module
from {data.__module__} import {data.__name__} as Data

if __name__ == "__main__":
    seed_everything(0)
    module, data = Module(**{model}), Data("study", **{options})
    trainer = Trainer(accelerator="cpu", devices=int(sys.argv[1]), strategy=sys.argv[2], max_epochs=2)
    trainer.fit(module, data)
    scores = trainer.test(module, data)
    if trainer.is_global_zero:
        weights = {{key: value.sum().item() for key, value in module.network.state_dict().items()}}
        open(sys.argv[1] + ".json", "w").write(json.dumps(scores[0] | weights))
"""


def test_two_processes_train_and_score_as_one_does(task):
    model = {"width": 16, "jitter": 0, "optimizer": "adamw"} if task.name == "tal" else {}
    options = task.options | ({"epoch_batches": 3} if task.name == "tal" else {})
    Path("script.py").write_text(
        SCRIPT.format(module=task.module, data=task.data_class, model=model, options=options)
    )
    for devices, strategy in (("1", "auto"), ("2", "ddp" if task.name == "tal" else "ddp_fork")):
        done = subprocess.run(
            [sys.executable, "script.py", devices, strategy], capture_output=True, timeout=200
        )
        assert done.returncode == 0, done.stderr.decode()
    one, two = (json.loads(Path(f"{devices}.json").read_text()) for devices in "12")
    assert two == pytest.approx(one, abs=0.02, nan_ok=True)


def test_a_runs_checkpoint_predicts_as_the_run_does(task):
    quick = {"trainer": {"max_epochs": 2}, "data": task.options}
    quick |= {"evaluation": {"splits": 1}} if task.name == "fxs" else {}
    run = dyadscope.train(task.name, task.study, "run", **quick)
    module = task.module.load_from_checkpoint(run.checkpoint(run.fits_begun()[-1]))
    found = sorted(rows_of(trainer().predict(module, task.data())), key=lambda row: next(iter(row.values())))
    expected = sorted(dyadscope.predict(run, task.study), key=lambda row: next(iter(row.values())))
    assert found == [pytest.approx(row, abs=1e-3) for row in expected]


def test_a_stored_runs_checkpoint_still_loads(tmp_path):
    sample = shutil.copytree(Path(__file__).parents[1] / "stored/run-1/tal", tmp_path / "run")
    module = Localizer.load_from_checkpoint(sample / "fits/model/model.ckpt")
    stored = torch.load(sample / "fits/model/model.ckpt", weights_only=True)["state_dict"]
    assert torch.equal(module.network.mark.weight, stored["network.mark.weight"])


def test_resuming_on_other_people_remembers_them_all(task):
    def data(seed):
        return task.data_class(task.study, split_seed=seed, **task.options)

    if task.module is Localizer:
        behaviour_studies.edit(task.study, lambda database: [one.pop("subset") for one in database.values()])
    first, resumed, alone = task.module(), task.module(), task.module()
    (fitted := trainer(max_epochs=1)).fit(first, data(0))
    fitted.save_checkpoint("first.ckpt")
    trainer(max_epochs=2).fit(resumed, data(2), ckpt_path="first.ckpt")
    trainer(max_epochs=1).fit(alone, data(2))
    before, after, own = (set(one.spec.trained_on["keys"]) for one in (first, resumed, alone))
    assert after == before | own != before


def test_a_localizer_keeps_its_tious_and_takes_numpy_values(tmp_path):
    data = BehaviourData(behaviour_studies.write_study(tmp_path / "study"), epoch_batches=2)
    (fitted := trainer(max_epochs=1)).fit(Localizer(tious=np.array([0.1 + 0.2]), lr=np.float64(0.01)), data)
    fitted.save_checkpoint(tmp_path / "model.ckpt")
    assert Localizer.load_from_checkpoint(tmp_path / "model.ckpt").tious == (0.3,)
