"""A sound is as loud on any number of channels, and a run keeps the mix that it was trained on."""

import json

import av
import numpy as np
import pytest
from behaviour_studies import train

from dyadscope.features.settings import ExtractSettings
from dyadscope.media.probe import probe
from dyadscope.media.sound import read_sound

RATE, SECONDS = 16000, 3
NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, RATE * SECONDS)


def film(path, gains, layout, sound=NOISE):
    with av.open(str(path), "w") as container:
        picture = container.add_stream("libx264", 5, width=64, height=64)
        track = container.add_stream("pcm_f32le", RATE, layout=layout)
        samples = np.outer(sound, gains).astype("f4").reshape(1, -1)
        block = av.AudioFrame.from_ndarray(samples, "flt", layout)
        block.sample_rate, block.pts = RATE, 0
        container.mux([*track.encode(block), *track.encode()])
        for _ in range(5 * SECONDS):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), "u1"), "rgb24")))
        container.mux(picture.encode())
    return path


@pytest.mark.parametrize(
    ("layout", "gains", "level"),
    [
        ("mono", [1], 1),
        ("stereo", [1, 1], 1),
        ("stereo", [1, 0.5], 0.75),
        ("stereo", [0, 1], 1),
        ("stereo", [1, 0.002], 1),
        ("stereo", [1, -1], 1),
        ("stereo", [0, 0], 0),
        ("5.1", [1, 1, 1, 0, 1, 1], 1),
        ("7.1", [1] * 8, 1),
    ],
)
def test_the_level_is_that_of_the_channels_that_sound(tmp_path, layout, gains, level):
    heard = next(read_sound(probe(film(tmp_path / "v.mkv", gains, layout)), RATE, SECONDS))
    np.testing.assert_allclose(heard, level * NOISE, atol=1e-6)


def test_stereo_and_mono_give_the_same_features(cli, models, tmp_path):
    videos = film(tmp_path / "mono.mkv", [1], "mono"), film(tmp_path / "stereo.mkv", [1, 1], "stereo")
    cli("extract", *videos, "--streams", "audio", "--out", tmp_path / "out", "--cache", tmp_path / "cache")
    np.testing.assert_array_equal(*(np.load(tmp_path / f"out/{video.stem}.npy") for video in videos))


def test_a_run_keeps_the_mix_that_it_was_trained_on(cli, models, tmp_path, monkeypatch):
    study, run, database = tmp_path / "study", tmp_path / "run", {}
    (study / "videos").mkdir(parents=True)
    for number, subset in enumerate(["train", "val", "test"]):
        start, times = 0.5 + number / 4, np.arange(len(NOISE)) / RATE
        film(study / f"videos/{subset}.mkv", [1, 1], "stereo", NOISE * (abs(times - start - 0.5) < 0.5))
        events = [{"label": "hiss", "segment": [start, start + 1]}]
        database[subset] = {"duration": SECONDS, "subset": subset, "annotations": events}
    (study / "annotations.json").write_text(json.dumps({"database": database}))
    with monkeypatch.context() as earlier:
        earlier.setattr(ExtractSettings, "downmix", None)
        train(study, run, "--extract.streams=audio")
    assert "downmix" not in (run / "run.json").read_text()

    def detections(path):
        return json.loads(path.read_text())["results"]["test"]

    video, entries = study / "videos/test.mkv", set(study.glob("cache/features/*/*"))
    for name, cache in (("cached", study / "cache"), ("afresh", tmp_path / "empty")):
        cli("predict", run, video, "--out", tmp_path / f"{name}.json", "--cache", cache)
        assert detections(tmp_path / f"{name}.json") == detections(run / "predictions.json") != []
    assert set(study.glob("cache/features/*/*")) == entries

    cli("extract", video, "--streams", "audio", "--out", tmp_path / "new", "--cache", study / "cache")
    refusal = cli("predict", run, tmp_path / "new/test.npy", "--out", tmp_path / "new.json", status=2)
    assert "the downmix of audio" in refusal.err
