import cv2
import numpy as np
import pytest
import torch
from videos import click, numbered, write_video

from dyadscope.features import decoding as feeding
from dyadscope.features.extraction import extract
from dyadscope.features.i3d import I3D
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.streams.motion import Flow
from dyadscope.media.probe import probe
from dyadscope.media.reader import read_frames
from dyadscope.media.source import Source

GREY = np.full((96, 160, 3), 60, np.uint8)


@pytest.fixture
def with_flow(models, tmp_path, monkeypatch):
    """No package holds the flow weights. These are the RGB ones less a channel: good for plumbing only."""
    folder = tmp_path / "models"
    folder.mkdir()
    for path in models.iterdir():
        if path.name != "flow_imagenet.pt":
            (folder / path.name).symlink_to(path)
    state, stem = torch.load(models / "rgb_imagenet.pt"), "Conv3d_1a_7x7.conv3d.weight"
    torch.save(state | {stem: state[stem][:, :2]}, folder / "flow_imagenet.pt")
    monkeypatch.setenv("DYADSCOPE_MODELS", str(folder))
    return folder


def streams_of(video, cache, **options):
    settings = ExtractSettings(**options)
    (features,) = extract([Source(video)], settings, cache, devices=["cpu"])
    return dict(zip(settings.streams, map(np.load, features.paths), strict=True))


def change(values, before):
    return np.linalg.norm(values.astype(float) - before, axis=1)


@pytest.mark.parametrize(("at", "sound_start"), [(1.44, 0.5), (31.2, 0.0)])
def test_a_click_and_a_flash_land_on_the_same_step(models, tmp_path, at, sound_start):
    # At 30 frames/s, so off our clock. The second case lies in Whisper's second window.
    step = 8 if at < 30 else 64
    at = (int(at * 25 / step) + 0.5) * step / 25
    frames = [GREY * 4 if abs((i + 0.5) / 30 - at) < 0.07 else GREY for i in range(round(30 * (at + 3)))]
    sound = click(at - sound_start, at + 3 - sound_start)
    path = write_video(tmp_path / "v.mp4", frames, fps=30, sound=sound, sound_start=sound_start)
    quiet = write_video(tmp_path / "quiet.mp4", [GREY] * len(frames), fps=30)
    found, plain = (streams_of(v, tmp_path, streams=("audio", "image"), step=step) for v in (path, quiet))
    steps = [change(found[name], plain[name]).argmax() for name in ("audio", "image")]
    assert steps == [int(at * 25 / step)] * 2


def test_every_stream_comes_from_one_pass_on_one_grid(with_flow, tmp_path, monkeypatch, caplog):
    passes = []
    read_views = feeding.read_views
    monkeypatch.setattr(feeding, "read_views", lambda *args: passes.append(args) or read_views(*args))
    path = write_video(tmp_path / "v.mp4", [numbered(number) for number in range(43)])
    found = streams_of(path, tmp_path, streams=("face", "image", "audio", "flow", "rgb"))
    assert len(passes) == 1
    widths = {"rgb": 1024, "flow": 1024, "audio": 384, "image": 768, "face": 29}
    assert {name: values.shape for name, values in found.items()} == {k: (6, v) for k, v in widths.items()}
    assert all(values.dtype == np.float16 for values in found.values())
    assert "no sound" in caplog.text and "never found" in caplog.text
    np.testing.assert_array_equal(streams_of(path, tmp_path / "alone", streams="rgb")["rgb"], found["rgb"])


def test_rgb_is_i3d_on_the_centre_of_each_snippet(models, tmp_path):
    path = write_video(tmp_path / "v.mp4", [numbered(number, 320, 256) for number in range(70)])
    frames = np.stack(list(read_frames(probe(path), (np.arange(64, 128) + 0.5) / 25)))[:, 16:240, 48:272]
    expected = I3D.load(models / "rgb_imagenet.pt", 3)(torch.tensor(frames)[None])[0, :1]
    found = streams_of(path, tmp_path, streams="rgb", precision="fp32")["rgb"]
    np.testing.assert_allclose(found[8:], expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("method", ["dis", "tvl1"])
def test_flow_is_rightwards_then_downwards_with_20_pixels_at_full_scale(with_flow, method):
    stream = Flow(ExtractSettings(flow=method), [with_flow / "flow_imagenet.pt"], torch.device("cpu"))
    frame = cv2.resize(np.random.default_rng(0).integers(0, 255, (32, 43, 3), np.uint8), (342, 256))
    stream.between(frame, np.roll(frame, (-2, 4), (0, 1)), levels := np.zeros((224, 224, 2), np.float32))
    np.testing.assert_allclose(np.median(levels, (0, 1)) / 127.5 - 1, [4 / 20, -2 / 20], atol=0.01)


def test_each_frame_gets_the_flow_to_the_next_even_across_snippets(with_flow, tmp_path, monkeypatch):
    clips = []
    monkeypatch.setattr(
        I3D, "forward", lambda _, clip, step: clips.append(clip[0] + 0) or torch.ones(1, 8, 1)
    )
    scene = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 20, 3), np.uint8), (160, 96))
    frames = [np.roll(scene, 3 * np.clip(number - 62, 0, 3), 1) for number in range(70)]
    streams_of(write_video(tmp_path / "v.mp4", frames), tmp_path, streams=("flow",))
    moving = torch.cat(clips)[..., 0].mean((1, 2)) > 150
    assert moving.nonzero().flatten().tolist() == [62, 63, 64]


def test_only_whole_framing_sees_the_edge_of_the_picture(models, tmp_path):
    edged = GREY.copy()
    edged[:, :16] = 255
    paths = [
        write_video(tmp_path / f"{name}.mkv", [frame] * 4, codec="ffv1")
        for name, frame in (("plain", GREY), ("edged", edged))
    ]
    for framing, same in (("centre", True), ("whole", False)):
        both = extract(
            list(map(Source, paths)), ExtractSettings(streams=("image",), framing=framing), tmp_path
        )
        assert np.array_equal(both[0].read(), both[1].read()) == same


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_what_the_cpu_does_for_each_of_several_videos(with_flow, tmp_path):
    clips = [[numbered(first + number) for number in range(70)] for first in (0, 100)]
    sources = [Source(write_video(tmp_path / f"{index}.mp4", clip)) for index, clip in enumerate(clips)]
    settings = ExtractSettings(streams=("rgb", "flow"), precision="fp32")
    on_gpu, on_cpu = (extract(sources, settings, tmp_path / name, devices=[name]) for name in ("cuda", "cpu"))
    for ours, theirs in zip(on_gpu, on_cpu, strict=True):
        np.testing.assert_allclose(ours.read(), theirs.read(), rtol=2e-3, atol=1e-4)
