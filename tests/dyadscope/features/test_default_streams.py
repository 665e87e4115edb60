"""The streams that have rates of their own, on generated recordings."""

import json
import wave

import cv2
import numpy as np
import pytest
from portraits import LARGE, PORTRAIT, SMALL, scene, swaying
from videos import SOUND_RATE, click, numbered, write_video

from dyadscope.faces.eyes import Eyes
from dyadscope.faces.sightings import COLUMNS, Sightings
from dyadscope.faces.tracker import FaceTracker
from dyadscope.features.blocks import Block
from dyadscope.features.estimate import estimate
from dyadscope.features.extraction import extract
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.stored import Features
from dyadscope.features.streams import people
from dyadscope.features.streams.catalogue import DEFAULT_STREAMS, STREAMS
from dyadscope.io.weights import FACE_MODELS, IRIS
from dyadscope.media.source import Source
from dyadscope.timegrid import TimeGrid

HEARD = ("sound_spectrum", "sound_embedding")


def streams_of(path, **options):
    (features,) = extract([Source(path)], ExtractSettings(**options), path.parent / "cache", devices=["cpu"])
    return {block.stream: block.stored.read().astype(float) for block in features.blocks}


def write_wav(path, sound, rate=16_000):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((np.asarray(sound) * 32767).astype("<i2").tobytes())
    return path


def tone(seconds, level=0.3):
    return level * np.sin(2 * np.pi * 400 * np.arange(round(16_000 * seconds)) / 16_000)


def test_each_stream_keeps_time_on_its_own_clock(models, tmp_path):
    """Two faces show from 1.28 s to 1.92 s of a black video at 30 frames/s, with a click at 1.45 s."""
    frames = [scene((*SMALL, 0), (*LARGE, 0)) * (1.28 <= (n + 0.5) / 30 < 1.92) for n in range(77)]
    sound = click(1.45, 2.6) + np.random.default_rng(0).normal(0, 0.003, round(2.6 * SOUND_RATE))
    found = streams_of(write_video(tmp_path / "v.mp4", frames, fps=30, sound=sound), face="left")
    assert tuple(found) == DEFAULT_STREAMS
    for name, values in found.items():
        centres = (np.arange(len(values)) + 0.5) / STREAMS[name].rate
        assert abs(len(values) - 77 / 30 * STREAMS[name].rate) <= 1
        if name in HEARD:
            change = np.linalg.norm(values - np.median(values, axis=0), axis=1)
            assert values[:, 0].all() and centres[10 + change[10:-10].argmax()] == pytest.approx(
                1.46, abs=0.041
            )
            continue
        shown, present = (centres > 1.28) & (centres < 1.92), values[:, 0] == 1
        assert not values[~shown].any() and present[shown & (centres > 1.53)].all(), name
        assert present.any() and ("scene" not in name or present[shown].all()), name


@pytest.mark.parametrize("sound", [None, np.zeros(SOUND_RATE)], ids=["no track", "muted"])
def test_a_black_and_silent_video_has_nothing_present(models, tmp_path, sound, caplog):
    noise = np.random.default_rng(0).integers(0, 6, (10, 96, 160, 3), np.uint8)
    found = streams_of(write_video(tmp_path / "v.mp4", list(noise), fps=10, sound=sound))
    assert [values.shape[1] for values in found.values()] == [36, 769, 36, 769, 13, 193, 769, 77, 769]
    assert not any(values.any() for values in found.values())
    assert "never found: v.mp4." in caplog.text and "no sound: v.mp4." in caplog.text


def test_only_a_long_silence_counts_as_muted_even_across_blocks(tmp_path):
    parts = tone(2), np.zeros(16_000), tone(24), np.zeros(7 * 16_000), tone(1)
    (values,) = streams_of(write_wav(tmp_path / "a.wav", np.concatenate(parts)), streams=HEARD[0]).values()
    assert np.flatnonzero(values[:, 0] == 0).tolist() == list(range(27 * 25, 34 * 25))
    assert not values[27 * 25 : 34 * 25].any()
    assert 250 * np.exp(values[5, -1] / values[5, -5]) == pytest.approx(400, rel=0.02)  # its pitch


@pytest.mark.parametrize(("seconds", "level", "steps"), [(0.01, 0.3, 1), (1, 0.0003, 25), (30.001, 0.3, 751)])
def test_very_short_or_quiet_sound_is_heard(models, tmp_path, seconds, level, steps):
    streams = HEARD if seconds < 30 else HEARD[:1]
    for values in streams_of(write_wav(tmp_path / "a.wav", tone(seconds, level)), streams=streams).values():
        assert steps - 1 <= len(values) <= steps and values[:, 0].all() and values[0, 1:].std() > 0.1


@pytest.mark.parametrize("frames", [1, 2, 8])
@pytest.mark.parametrize("offset", [0.0, 0.37, -0.5])
def test_a_block_on_a_grid_is_the_mean_of_what_is_present(tmp_path, frames, offset):
    random = np.random.default_rng(0)
    present = random.random(50) > 0.3
    stored = (np.column_stack([np.ones(50), random.normal(size=(50, 3))]) * present[:, None]).astype("f2")
    np.save(tmp_path / "a.npy", stored)
    block = Block("face_shape", Features.open([tmp_path / "a.npy"], TimeGrid(12.5, 1, 1)), offset=offset)
    step_s = frames / 25
    share, values = block.on_grid(TimeGrid(25, frames, frames), 1, stop := round(5 / step_s))
    for step in range(1, stop):
        centre, reach = (step + 0.5) * step_s - offset, max(step_s, 0.08) / 2
        moments = centre + reach * (np.arange(-800, 800) + 0.5) / 800
        rows = stored[(moments[(moments >= 0) & (moments < 4)] * 12.5).astype(int)].astype(float)
        seen = rows[rows[:, 0] > 0, 1:]
        assert share[step - 1] == pytest.approx(len(seen) / max(len(rows), 1), abs=0.01)
        assert values[step - 1] == pytest.approx(seen.mean(0) if len(seen) else np.zeros(3), abs=0.02)


@pytest.mark.parametrize("harm", ["cut", "no record"])
def test_damaged_sightings_are_found_again(models, tmp_path, harm):
    path = swaying(tmp_path / "v.mp4", 1, SMALL, LARGE)
    left = streams_of(path, streams="face_shape", face="left")["face_shape"]
    (entry,) = tmp_path.glob("cache/features/*/faces-*.npz")
    entry.write_bytes(entry.read_bytes()[:-99]) if harm == "cut" else entry.with_suffix(".json").unlink()
    assert left.any() and (streams_of(path, streams="face_shape", face="1")["face_shape"] == left).all()


def test_loose_videos_and_sound_files_give_their_streams_side_by_side(models, cli, tmp_path):
    video = write_video(tmp_path / "v.mp4", [numbered(n) for n in range(16)], sound=click(0.1, 0.64))
    for path, streams in ((video, DEFAULT_STREAMS), (write_wav(tmp_path / "s.wav", tone(0.64)), HEARD)):
        assert "1 s of recordings, and will take" in cli("extract", path, "--out", tmp_path / "out").err
        values, record = np.load(tmp_path / f"out/{path.stem}.npy"), (tmp_path / f"out/{path.stem}.json")
        record = json.loads(record.read_text())
        assert tuple(record["streams"]) == streams and values.shape == (16, sum(record["channels"]))
        assert values.dtype == np.float16 and values[:, -769].all()


def test_the_estimate_shares_the_work_among_cores():
    assert (
        estimate(36_000, [720] * 10, 1, 1)
        == "That is 10.0 hours of recordings, and will take about 2.0 hours."
    )
    assert estimate(36_000, [720] * 10, 8, 1).endswith("about 15 min.")


def test_an_iris_moved_to_the_pictures_right_is_measured_so_in_both_eyes(models):
    picture = cv2.resize(PORTRAIT, None, fx=2, fy=2)
    (face,) = FaceTracker([model.path() for model in FACE_MODELS]).search(picture)
    measured = []
    for shift in (-0.2, 0.2):
        drawn = picture.copy()
        for corners in ([33, 133], [362, 263]):
            (x, y), width = face.points[corners, :2].mean(0), np.ptp(face.points[corners, 0])
            cv2.ellipse(
                drawn, (int(x), int(y)), (int(width / 2), int(width / 6)), 0, 0, 360, (215, 205, 200), -1
            )
            cv2.circle(drawn, (int(x + shift * width), int(y)), int(width / 5), (40, 25, 20), -1)
        measured.append(Eyes(IRIS.path())(drawn, face.points)[[0, 3]])
    assert (measured[1] - measured[0] > 0.2).all()


@pytest.mark.parametrize(
    ("adult_at", "measures", "along"),
    [
        ((300, 100), {"yaw": 0.5}, 0.5),
        ((-100, 100), {"yaw": 0.5}, -0.5),
        ((100, 0), {"pitch": 0.3}, 0.3),
        ((300, 100), {"left_iris_x": 0.1, "right_iris_x": 0.1}, 0.23),
        ((100, 300), {"left_iris_x": 0.1, "right_iris_x": 0.1, "roll": np.pi / 2}, 0.23),
    ],
)
def test_relative_gaze_is_positive_towards_the_adult(adult_at, measures, along):
    values = np.array([[measures.get(name, 0.0) for name in COLUMNS], np.zeros(len(COLUMNS))])
    places, none = np.array([(100, 100, 50), (*adult_at, 80)], float), np.zeros(0, int)
    seen = Sightings(np.array([1, 640, 360]), np.zeros(2, int), np.arange(2), places, values, none, none)
    (row,) = people.relative_gaze(seen, np.array([0]), np.array([1]))
    assert row[5:7] == pytest.approx([along, 0], abs=0.01)
