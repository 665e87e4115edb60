"""Write a sample of each stored format whose version has none yet. Run it after raising a version:

PYTHONPATH=tests/support DYADSCOPE_MODELS=.models .venv/bin/python tests/stored/write_samples.py
"""

import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest import mock

import behaviour_studies
import gaze_faces
import gaze_studies
import numpy as np
import videos

from dyadscope import runs
from dyadscope.features import signature
from dyadscope.features.extraction import extract
from dyadscope.features.settings import ExtractSettings
from dyadscope.gaze.loading import load_study
from dyadscope.io import cache, outputs
from dyadscope.media.source import Source
from experiments import api
from experiments.cli import main
from experiments.sweeps import trials
from lightning_modules.localizer import Localizer

SMALL = ["--model.width=8", "--model.levels=2", "--data.crop_steps=32", "--trainer.precision=32-true"]
SMALL += ["--trainer.max_epochs=2", "--data.epoch_batches=20", "--model.lr=0.02", "--protocol.refit=0"]


def command(*args, status=0):
    assert main(args) == status


def small_study():
    behaviour_studies.write_study(Path("study"), [("train", 3), ("test", 1)], 60, 3, points=True)


def run():
    small_study()
    command("train-tal", "--data.study=study", "--run_dir=tal", *SMALL)

    def stop(module):
        if module.current_epoch:
            raise OSError("stopped")

    with mock.patch.object(Localizer, "on_train_epoch_start", stop):
        options = ["--data.study=study", "--run_dir=stopped", "--checkpoint_every_s=0", *SMALL]
        command("train-tal", *options, status=1)
    gaze_studies.write_study(Path("gaze-study"), gaze_studies.two_groups(5), seconds=12)
    options = ["--data.study=gaze-study", "--run_dir=fxs", "--evaluation.splits=2", "--model.hidden=4"]
    command("train-fxs", *options, *gaze_studies.QUICK)
    behaviour_studies.write_sound_study(Path("sound-study"), [("train", 3), ("test", 1)], seconds=6, muted=1)
    command(
        "train-tal", "--data.study=sound-study", "--run_dir=sound", "--extract.streams=sound_spectrum", *SMALL
    )
    shutil.rmtree("sound-study/cache")
    studies = {"tal": "study", "fxs": "gaze-study", "sound": "sound-study"}
    return {name: api.predict(name, study, cache="spare") for name, study in studies.items()}


def sweep():
    small_study()
    definition = {"command": ["train-tal", "${args}"], "method": "grid"}
    definition["parameters"] = {"model.weight_decay": {"values": [0.1, 9.0]}}
    Path("sweep.yaml").write_text(json.dumps(definition))
    command("sweep", "sweep.yaml", "--study=study", "--out=sweep", *SMALL)
    shutil.rmtree("study")
    shutil.rmtree("sweep/logs")
    return json.loads(Path("sweep/selection.json").read_text())


def features():
    Path("videos").mkdir()
    videos.write_video("videos/a.mp4", [videos.numbered(frame) for frame in range(8)])
    entry = {"duration": 0.32, "annotations": [{"label": "look", "segment": [0, 0.2]}]}
    Path("annotations.json").write_text(json.dumps({"database": {"a": entry}}))
    command("extract", ".", "--streams=rgb", "--precision=fp32")
    [path] = Path("cache").glob("features/*/*.npy")
    return np.load(path)[:, :8].tolist()


def streams():
    videos.write_video("a.mp4", [videos.numbered(frame) for frame in range(8)], sound=videos.click(0.1, 0.32))
    [found] = extract([Source(Path("a.mp4"))], ExtractSettings(precision="fp32"), Path("cache"))
    return {block.stream: [block.channels, block.stored.read()[:, :3].tolist()] for block in found.blocks}


def regions():
    gaze_faces.write_interview(Path(), "p1", ["nose", "mouth", "outside", "left eye"])
    Path("participants.csv").write_text("participant,group\np1,TD\np2,ASD\n")
    gaze_faces.write_interview(Path(), "p2", ["jaw", "right eye", "nose", "nose"])
    Path("study.yaml").write_text("control: TD\nvideo_size: [640, 480]\nvideo_fps: 25\n")
    return {name: one.sequence.regions.tolist() for name, one in load_study(".").participants.items()}


def precodes():
    sample = HERE / f"run-{runs.FORMAT}"
    command("predict", str(sample / "tal"), str(sample / "study/features/r0.npy"), "--out=r0.csv")
    return sorted(path.name for path in Path().glob("r0*"))


HERE = Path(__file__).parent.resolve()
VERSIONS = {
    run: runs.FORMAT,
    sweep: trials.FORMAT,
    features: signature.FORMAT,
    streams: signature.FORMAT,
    regions: cache.FORMAT,
    precodes: outputs.FORMAT,
}

if __name__ == "__main__":
    for write, version in VERSIONS.items():
        if not (sample := HERE / f"{write.__name__}-{version}").exists():
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                Path("expected.json").write_text(json.dumps(write()) + "\n")
                for path in Path().rglob("*.yaml"):
                    path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))
                for machines_own in ("cache/videos", "spare"):
                    shutil.rmtree(machines_own, ignore_errors=True)
                shutil.copytree(".", sample, ignore=shutil.ignore_patterns("*.lock", "report.html"))
