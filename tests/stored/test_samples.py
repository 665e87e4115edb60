"""What an earlier release stored opens whole. The samples hold made-up data, and are never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from dyadscope import runs
from dyadscope.features import signature
from dyadscope.features.extraction import extract
from dyadscope.features.settings import ExtractSettings
from dyadscope.gaze.loading import load_study
from dyadscope.io import cache, outputs
from dyadscope.media.source import Source
from experiments import api
from experiments.sweeps import trials

HERE = Path(__file__).parent


@pytest.fixture
def expected(sample, tmp_path, monkeypatch):
    """Works in a copy of the sample, and gives what the release that wrote it found there."""
    monkeypatch.chdir(shutil.copytree(HERE / sample, tmp_path / "copy"))
    return json.loads(Path("expected.json").read_text())


def every(kind, module):
    """Each version up to today's, so that a new one fails until it has a sample."""
    return pytest.mark.parametrize("sample", [f"{kind}-{number + 1}" for number in range(module.FORMAT)])


@every("run", runs)
@pytest.mark.parametrize(("task", "study"), [("tal", "study"), ("fxs", "gaze-study")])
def test_a_finished_run_predicts_as_it_did_and_stays_finished(expected, cli, task, study):
    assert len(expected[task]) >= 10
    assert api.predict(task, study) == [pytest.approx(row, abs=1e-3) for row in expected[task]]
    again = cli(f"train-{task}", "--config", f"{task}/config.yaml", "--run_dir", task)
    assert "already finished" in again.err and Path(task, "summary.txt").read_text() in again.out


@pytest.mark.parametrize("sample", [f"run-{number}" for number in range(2, runs.FORMAT + 1)])
def test_a_run_that_chose_its_streams_predicts_and_declines_as_it_did(expected):
    assert {row["label"] for row in expected["sound"]} == {"beep", "cant_tell"}
    found = api.predict("sound", "sound-study")
    assert found == [pytest.approx(row, abs=0.02) for row in expected["sound"]]


@every("run", runs)
def test_a_stopped_run_goes_on(expected, cli):
    first = runs.Run(Path("stopped")).history("model")
    assert "Resuming model" in cli("train-tal", "--config=stopped/config.yaml", "--run_dir=stopped").err
    resumed, unbroken = (api.open_run(name).history("model") for name in ("stopped", "tal"))
    assert resumed[:1] == first and len(resumed) == 2
    assert resumed[1]["train/loss"] == pytest.approx(unbroken[1]["train/loss"], rel=0.05)


@every("sweep", trials)
def test_a_sweep_ranks_as_it_did(expected, cli):
    Path("sweep/selection.json").unlink()
    cli("rank", "sweep.yaml", "sweep")
    assert json.loads(Path("sweep/selection.json").read_text()) == expected


@every("features", signature)
def test_cached_features_are_not_extracted_again(expected, models, monkeypatch):
    monkeypatch.setattr("dyadscope.features.scheduling.fill", None)
    [features] = extract(
        [Source(Path("videos/a.mp4"))], ExtractSettings(streams="rgb", precision="fp32"), Path("cache")
    )
    np.testing.assert_array_equal(features.read()[:, :8], expected)


@every("streams", signature)
@pytest.mark.parametrize("face", ["only", "left"])  # the second is made from the stored sightings
def test_cached_default_streams_are_not_extracted_again(expected, models, monkeypatch, face):
    monkeypatch.setattr("dyadscope.features.scheduling.fill", None)
    settings = ExtractSettings(streams=tuple(expected), precision="fp32", face=face)
    [found] = extract([Source(Path("a.mp4"))], settings, Path("cache"))
    assert {one.stream: [one.channels, one.stored.read()[:, :3].tolist()] for one in found.blocks} == expected


@every("regions", cache)
def test_cached_landmarks_and_regions_are_not_found_again(expected, monkeypatch):
    for name in ("locate", "read_openface"):
        monkeypatch.setattr(f"dyadscope.gaze.layouts.raw_recording.{name}", None)
    assert {
        name: one.sequence.regions.tolist() for name, one in load_study(".").participants.items()
    } == expected


@every("precodes", outputs)
def test_precodes_are_still_known_as_the_models_own(expected, cli):
    predict = ["predict", HERE / "run-1/tal", HERE / "run-1/study/features/r1.npy", "--out=r0.csv"]
    cli(*predict)
    assert all("r1," in Path(name).read_text() for name in expected)
    Path("r0.csv").write_text("corrected by a coder")
    cli(*predict, status=2)
