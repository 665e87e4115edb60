import pytest

from experiments.config import Config
from experiments.sweeps.definition import Sweep
from experiments.sweeps.search import Search
from experiments.task import task_named
from lightning_modules.loggers import allowed_hyperparameters


@pytest.mark.parametrize("task", ["tal", "fxs"])
def test_a_shipped_sweeps_settings_are_sent_and_free_text_is_not(task, tmp_path):
    sweep = Sweep.named(task)
    values = Search(sweep, 1, 0).propose(tmp_path, []).values
    settings = Config(task_named(task), [*sweep.arguments(values)[1:], "--data.study=study"]).identity()
    sent = allowed_hyperparameters(settings)
    assert {name: sent[name] for name in values} == values
    listed = allowed_hyperparameters(dict.fromkeys(settings, 1))
    assert sent.keys() == listed.keys(), "a default is missing from the allowed words"

    for text in ("child-007", ["rgb", "child-007"], {"class_path": "lab.Net"}, "rgb,child-007"):
        assert allowed_hyperparameters(dict.fromkeys([*settings, "task", "preset"], text)) == {}
    assert allowed_hyperparameters({"model.backbone.width": 8, "model.backbone.init_args.width": 8}) == {}
