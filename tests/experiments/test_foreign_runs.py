"""Run folders that were damaged, edited by hand, or made to do harm."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
import torch
from behaviour_studies import arguments, same_weights, train, write_study

from dyadscope.io.storage import sha256
from dyadscope.runs import Run

NO_REFIT = "--protocol.refit=0"


class Canary:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def sound(study, tmp_path_factory):
    return train(study, tmp_path_factory.mktemp("sound"), NO_REFIT)


@pytest.fixture
def run(sound, tmp_path):
    return Run(shutil.copytree(sound, tmp_path / "run"))


@pytest.fixture
def predict(cli, study, run, tmp_path):
    def call(status=2):
        told = cli(
            "predict", run.folder, study / "features/r0.npy", "--out", tmp_path / "out.csv", status=status
        )
        assert (tmp_path / "out.csv").exists() == (status == 0)
        return told.err

    return call


def vouch(run):
    """Anyone can bring the digests up to date."""
    run.write_manifest(run.manifest | {"checkpoints": {"model": sha256(run.checkpoint("model"))}})


def unfinish(run):
    run.write_manifest({key: value for key, value in run.manifest.items() if key != "predictor"})


def flip(path, marker):
    with zipfile.ZipFile(path) as archive:
        largest = max(
            (one for one in archive.infolist() if "/data/" in one.filename), key=lambda one: one.file_size
        )
    data = bytearray(path.read_bytes())
    data[largest.header_offset + largest.file_size // 2] ^= 1
    path.write_bytes(data)


def swell(path, marker):
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("archive/data/swollen", bytes(10**7))


def poison(path, marker):
    stored = torch.load(path)
    next(value for name, value in stored["state_dict"].items() if name.startswith("network.")).fill_(
        torch.nan
    )
    torch.save(stored, path)


HARMS = {
    "pickle": lambda path, marker: torch.save({"state_dict": Canary(marker)}, path),
    "old pickle": lambda path, marker: torch.save(Canary(marker), path, _use_new_zipfile_serialization=False),
    "cut": lambda path, marker: path.write_bytes(path.read_bytes()[:-99]),
    "empty": lambda path, marker: path.write_bytes(b""),
    "other content": lambda path, marker: torch.save({"state_dict": [1]}, path),
    "flipped bit": flip,
    "bomb": swell,
    "not finite": poison,
}


@pytest.mark.parametrize("harm", HARMS)
def test_a_harmed_checkpoint_is_refused(cli, study, run, predict, tmp_path, harm):
    HARMS[harm](run.checkpoint("model"), tmp_path / "marker")
    assert "model.ckpt" in predict()
    vouch(run)
    assert "model.ckpt" in predict()
    unfinish(run)
    assert "model.ckpt" in cli(*arguments(study, run.folder, NO_REFIT), status=2).err
    run.checkpoint("model").rename(run.resume_point("model"))
    assert "resume.ckpt" in cli(*arguments(study, run.folder, NO_REFIT), status=2).err
    assert not (tmp_path / "marker").exists()


def test_a_checkpoints_instantiator_is_never_imported(cli, study, sound, run, predict, tmp_path, monkeypatch):
    (tmp_path / "instantiating.py").write_text(f"open({str(tmp_path / 'marker')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    stored = torch.load(run.checkpoint("model"))
    stored["hyper_parameters"] |= {"_instantiator": "instantiating.go", "_class_path": "instantiating.Model"}
    torch.save(stored, run.checkpoint("model"))
    vouch(run)
    predict(status=0)
    unfinish(run)
    assert same_weights(train(study, run.folder, NO_REFIT), sound) and not (tmp_path / "marker").exists()


def test_a_manifest_may_be_saved_again_but_must_stay_valid(run, predict, tmp_path):
    path = run.folder / "run.json"
    stored = json.loads(path.read_text())
    path.write_bytes(json.dumps(stored, indent=4).replace("\n", "\r\n").encode("utf-8-sig"))
    predict(status=0)
    (tmp_path / "out.csv").unlink()
    stored["predictor"]["coder"]["thresholds"]["look"] = 7
    path.write_text(json.dumps(stored))
    assert "thresholds, look is 7" in predict()


@pytest.mark.parametrize(
    "change",
    [
        {"name": "../../sound"},
        {"name": 3},
        {"architecture": None},
        *({"architecture": {key: 10**9}} for key in ("channels", "width", "levels", "behaviours")),
    ],
    ids=str,
)
def test_a_forged_model_is_refused_before_it_is_built(run, predict, change):
    manifest = run.manifest
    (model,), ((key, value),) = manifest["predictor"]["models"], change.items()
    model[key] = model[key] | value if isinstance(value, dict) else value
    run.write_manifest(manifest)
    assert str(run.folder) in predict()


@pytest.mark.parametrize("link", ["fits", "fits/model", ".lock", ".wandb", "summary.txt"])
def test_training_writes_through_no_link(cli, study, run, tmp_path, link):
    unfinish(run)
    shutil.rmtree(run.folder / "fits")
    (outside := tmp_path / "outside").mkdir()
    (run.folder / link).parent.mkdir(exist_ok=True)
    (run.folder / link).unlink(missing_ok=True)
    (run.folder / link).symlink_to(outside / "file" if link in (".lock", "summary.txt") else outside)
    assert "through a link" in cli(*arguments(study, run.folder, NO_REFIT), status=2).err
    assert not list(outside.iterdir())
