"""Config files as people save them, and as strangers might write them."""

import json
import sys

import pytest
import yaml

from dyadscope.errors import InputError
from experiments.config import Config
from experiments.sweeps.definition import Sweep
from experiments.task import task_named

CLEAN = "data:\n  study: Études 007/my study\n  crop: false\nmodel:\n  lr: 0.001\n  levels: null\n"


@pytest.fixture
def read(tmp_path):
    def run(content, *options):
        path = tmp_path / "réglages à moi.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Config(task_named("tal"), ["--data.study=study", *options, "--config", str(path)])

    return run


@pytest.fixture
def marker(tmp_path, monkeypatch):
    """The file that the module `canary` makes when it is imported."""
    path = tmp_path / "marker"
    code = f"import lightning\nopen({str(path)!r}, 'w').close()\nclass Mine(lightning.Callback): pass\n"
    (tmp_path / "canary.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    yield path
    sys.modules.pop("canary", None)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3").replace("false", "No").replace(" null", ""),
        CLEAN.replace("0.001", '"0.001"').replace("null", "~") + "trainer:\n",
        "data.study: Études 007/my study\ndata.crop: false\nmodel.lr: .001\n",
    ],
    ids=["bom", "utf-16", "windows", "crlf", "typed", "quoted", "dotted"],
)
def test_a_file_saved_in_another_way_gives_the_same_settings(read, saved):
    config = read(saved)
    assert config.dump() == read(CLEAN).dump()
    assert (config.config.model.lr, config.config.data.crop) == (0.001, False)


def test_json_may_be_indented_with_tabs(read, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(yaml.safe_load(CLEAN), indent="\t"))
    assert Config(task_named("tal"), [f"--config={tmp_path / 'c.json'}"]).dump() == read(CLEAN).dump()


@pytest.mark.parametrize("name", ["007", "no", "1e3", r"C:\studies\x24"])
def test_a_studys_name_stays_as_typed(read, name):
    assert read(f"data:\n  study: {name}\n").config.data.study == name


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("modle:\n  lr: 1", "Did you mean 'model'"),
        ("model:\n  learning_rate: 1", "no setting 'model.learning_rate'"),
        ("trainer:\n  max_epoch: 1", "Did you mean 'trainer.max_epochs'"),
        ("model:\n\tlr: 1", "line 2"),
        ("model:\n  lr: 0,01", "0,01"),
        ("model:\n  lr: 1\n  lr: 2", "given twice"),
        ("model: other.yaml", "indented"),
        ("- model", "key: value"),
        ("", "holds no settings"),
        ("data:\n  epoch_batches: ${data.missing}", "data.missing"),
    ],
)
def test_a_mistake_is_named_with_its_file(read, content, words):
    with pytest.raises(InputError, match="réglages à moi") as error:
        read(content)
    assert words in str(error.value)


HOSTILE = [
    {"trainer.callbacks": "canary.Mine"},
    {"trainer.callbacks": [{"class_path": "canary.Mine"}]},
    {"trainer.callbacks+": "canary.Mine"},
    {"trainer.callbacks.class_path": "canary.Mine"},
    {"trainer.callbacks": '{"class_path": "canary.Mine"}'},
    {"trainer.callbacks": {"class_path": "ModelCheckpoint", "init_args": {"dirpath": "elsewhere"}}},
    {"trainer.callbacks": {"class_path": "EarlyStopping", "dict_kwargs": {"monitor": "x"}}},
    {
        "trainer.callbacks": {
            "class_path": "EarlyStopping",
            "init_args": {"monitor": {"class_path": "canary.Mine"}},
        }
    },
    {"trainer.callbacks": "${extract.face}", "extract.face": "canary.Mine"},
    *(
        {f"trainer.{key}": "canary.Mine"}
        for key in ("accelerator", "strategy", "logger", "profiler", "plugins")
    ),
    {"trainer.logger": {"class_path": "CSVLogger", "init_args": {"save_dir": "elsewhere"}}},
    {"trainer.max_time": {"class_path": "canary.Mine"}},
    {"trainer": "nested.yaml"},
    {"config": "nested.yaml"},
    {"trust_files": True, "trainer.callbacks": "canary.Mine"},
    {"data.study": "${oc.env:PATH}"},
    {"extract.streams": '["\\x24{oc.env:PATH}"]'},
    {"extract.face": "${oc.decode:${oc.env:PATH}}"},
]


@pytest.mark.parametrize("settings", HOSTILE, ids=json.dumps)
def test_no_config_or_sweep_file_loads_code_or_reads_the_environment(read, marker, tmp_path, settings):
    (tmp_path / "nested.yaml").write_text("callbacks: canary.Mine")
    with pytest.raises(InputError):
        read(yaml.safe_dump(settings))

    words = [
        f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()
    ]
    for command, values in ((["${args}"], settings), (["--trust_files", *words, "${args}"], {"model.lr": 1})):
        parameters = {key: {"value": value} for key, value in values.items()}
        document = {"method": "grid", "command": ["train-tal", *command], "parameters": parameters}
        (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(document))
        sweep = Sweep.read(tmp_path / "sweep.yaml")
        with pytest.raises(InputError):
            Config(task_named("tal"), ["--data.study=study", *sweep.arguments(sweep.grid()[0])[1:]])
    assert not marker.exists()


def test_tags_and_files_named_like_a_value_load_nothing(read, marker, tmp_path):
    with pytest.raises(InputError):
        read("model:\n  lr: !!python/module:canary\n")
    (tmp_path / "cpu").write_text("class_path: canary.Mine")
    assert read("trainer:\n  accelerator: cpu").config.trainer.accelerator == "cpu"
    with pytest.raises(InputError, match="could run code"):
        read("{}", "--trainer", '{"callbacks": "canary.Mine"}')
    assert not marker.exists()


@pytest.mark.parametrize(
    ("content", "typed"),
    [("{}", "--trainer.callbacks=canary.Mine"), ("trainer.callbacks: canary.Mine", "--trust_files")],
)
def test_users_load_their_own_class_by_typing_so(read, marker, content, typed):
    config = read(content, typed)
    assert "Mine" in str(config.trainer_options()["callbacks"]) and marker.exists()
    with pytest.raises(InputError, match="--trust_files"):  # the trust does not travel with the run
        read(config.dump())


def test_a_stored_config_with_early_stopping_is_read_again(read):
    config = read("trainer:\n  callbacks:\n    class_path: EarlyStopping\n    init_args: {monitor: val/mAP}")
    assert read(config.dump()).identity() == config.identity() != read("{}").identity()
    assert config.identity().keys() == read("{}").identity().keys()  # so that a run sees the difference


@pytest.mark.parametrize("folder", ["/elsewhere", "../elsewhere", "runs/../..", "${data.study}"])
def test_a_file_does_not_choose_where_things_go(read, caplog, folder):
    config = read(f"run_dir: {folder}\ndata.cache: {folder}\nwandb: true\ntrainer.model_registry: x").config
    assert {config.run_dir, config.data.cache, config.wandb, config.trainer.model_registry} == {None}
    assert "run_dir is left out" in caplog.text


def test_a_typed_folder_stands_wherever_the_file_comes(read):
    assert read("run_dir: runs/my first").config.run_dir == "runs/my first"
    assert read("run_dir: null", "--run_dir=mine").config.run_dir == "mine"
