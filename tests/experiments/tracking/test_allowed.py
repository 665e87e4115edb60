import pytest
from jsonargparse import ArgumentError

from dyadscope.errors import InputError
from experiments.commands import train_tal
from experiments.config import Config
from experiments.fxs import train as train_fxs
from experiments.sweeps.definition import Sweep
from experiments.sweeps.search import Search
from experiments.tracking import allowed

TASKS = {"tal": train_tal.TASK, "fxs": train_fxs.TASK}


@pytest.mark.parametrize("task", TASKS)
def test_a_shipped_sweeps_settings_exist_and_no_allowed_setting_takes_free_text(task, tmp_path):
    sweep = Sweep.named(task)
    values = Search(sweep, 1, 0).propose(tmp_path, []).values
    config = Config(TASKS[task], [*sweep.arguments(values)[1:], "--data.study=study"])
    sent = allowed.settings(config)
    assert {name: sent[name] for name in values} == values

    for name in sent.keys() - {"task", "preset", "extract.streams", "model.kind"}:
        with pytest.raises(ArgumentError, match="child-007"):
            config.parser.parse_args([f"--{name}=child-007"])
    for name in sent.keys() & {"preset", "extract.streams", "model.kind"}:
        with pytest.raises(InputError):
            allowed.settings(Config(TASKS[task], ["--data.study=study", f"--{name}=child-007"]))
