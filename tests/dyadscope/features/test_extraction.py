"""The cache and the sharing of work, on the face stream, which is the cheapest."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from filelock import FileLock
from videos import numbered, write_video

from dyadscope.errors import InputError
from dyadscope.features import scheduling
from dyadscope.features.extraction import extract
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import settings_of, signature
from dyadscope.features.streams.base import Batches, Stream
from dyadscope.features.streams.catalogue import STREAMS, StreamSpec
from dyadscope.io.cache import default_cache
from dyadscope.io.storage import sha256
from dyadscope.media.source import Source

FACE = ExtractSettings(streams=("face",))

pytestmark = pytest.mark.usefixtures("models")


def video(path, frames=20, **options):
    return Source(write_video(path, [numbered(number % 256) for number in range(frames)], **options))


@pytest.fixture
def passes(monkeypatch):
    """The video's name and the number of streams, for each pass that is made."""
    made, feed = [], scheduling.feed

    def spy(job, sinks, *args):
        made.append((job.video.path.name, len(sinks)))
        feed(job, sinks, *args)

    monkeypatch.setattr(scheduling, "feed", spy)
    return made


def test_a_moved_video_and_cache_need_no_work_and_no_video_library(tmp_path, passes, monkeypatch):
    (tmp_path / "old").mkdir()
    extract([video(tmp_path / "old/a.mp4")], FACE, tmp_path / "old/cache")
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    monkeypatch.setitem(sys.modules, "av", None)
    (features,) = extract([Source(tmp_path / "new/a.mp4")], FACE, tmp_path / "new/cache")
    assert (features.steps, features.grid.step_s, len(passes)) == (3, 0.32, 1)


def test_each_stream_is_cached_by_itself(tmp_path, passes):
    source = video(tmp_path / "a.mp4")
    for streams in (("face",), ("face", "rgb"), ("rgb",)):
        extract([source], ExtractSettings(streams=streams), tmp_path)
    extract([source], replace(FACE, flow="tvl1", framing="whole"), tmp_path)
    assert passes == [("a.mp4", 1)] * 2


def test_whatever_the_values_depend_on_makes_a_new_entry(tmp_path, passes):
    source = video(tmp_path / "a.mp4")
    cases = [
        (each, FACE) for each in (source, replace(source, crop=(0, 0, 80, 96)), replace(source, face="left"))
    ]
    cases += [(source, replace(FACE, **change)) for change in ({"step": 4}, {"fps": 30}, {"face": "top"})]
    assert len({extract([each], settings, tmp_path)[0].paths for each, settings in cases}) == len(passes) == 6


def test_an_edit_that_keeps_the_size_and_the_date_is_noticed(tmp_path, passes):
    source = video(tmp_path / "a.avi", codec="rawvideo")
    extract([source], FACE, tmp_path)
    before, data = source.path.stat(), bytearray(source.path.read_bytes())
    data[len(data) // 2] ^= 1
    source.path.write_bytes(data)
    os.utime(source.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    extract([source], FACE, tmp_path)
    assert len(passes) == 2


@pytest.mark.parametrize("suffix", [".npy", ".json"])
@pytest.mark.parametrize("harm", ["missing", "cut", "changed"])
def test_a_harmed_entry_is_rebuilt(tmp_path, passes, suffix, harm):
    source = video(tmp_path / "a.mp4")
    (features,) = extract([source], FACE, tmp_path)
    values, path = features.read(), features.paths[0].with_suffix(suffix)
    data = path.read_bytes()
    path.unlink()
    if harm != "missing":
        changed = data[:-1] + b"\x3c" if suffix == ".npy" else data.replace(b'"format": 1', b'"format": 0')
        path.write_bytes(data[:-9] if harm == "cut" else changed)
    np.testing.assert_array_equal(extract([source], FACE, tmp_path)[0].read(), values)
    assert len(passes) == 2


def test_bad_videos_are_told_together_after_the_good_are_done(tmp_path, passes):
    good, joined = video(tmp_path / "good.mp4"), video(tmp_path / "joined.ts", 50)
    joined.path.write_bytes(joined.path.read_bytes() * 2)
    (tmp_path / "text.mp4").write_text("notes")
    bad = [joined, Source(tmp_path / "text.mp4"), Source(tmp_path / "gone.mp4")]
    with pytest.raises(InputError, match="3 problems") as error:
        extract([*bad, good], FACE, tmp_path)
    assert all(source.path.name in str(error.value) for source in bad)
    passes.clear()
    assert extract([good], FACE, tmp_path)[0].steps == 3 and not passes


def test_a_video_held_by_another_job_is_left_to_it(tmp_path, passes):
    held, free = video(tmp_path / "held.mp4", 30), video(tmp_path / "free.mp4")
    finished = extract([held], FACE, tmp_path / "elsewhere")[0].paths[0].parent
    folder = tmp_path / "cache" / finished.relative_to(tmp_path / "elsewhere")
    folder.mkdir(parents=True)
    passes.clear()
    with ThreadPoolExecutor() as pool, FileLock(folder / ".lock"):
        result = pool.submit(extract, [held, free], FACE, tmp_path / "cache")
        while not passes and not result.done():
            time.sleep(0.01)
        for path in sorted(finished.glob("face-*"), reverse=True):
            shutil.copy(path, folder)
    assert [features.steps for features in result.result()] == [4, 3]
    assert passes == [("free.mp4", 1)]


def test_videos_are_shared_among_devices_and_done_once(tmp_path, passes):
    sources = [video(tmp_path / f"{frames}.mp4", frames) for frames in (8, 17, 30, 9, 40)]
    found = extract(sources + sources[:1], FACE, tmp_path, devices=["cpu", "cpu"])
    assert [features.steps for features in found] == [1, 3, 4, 2, 5, 1] and len(passes) == 5
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        extract(sources, FACE, tmp_path / "other", devices=["cuda:99"])


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
@pytest.mark.parametrize(("signal", "status"), [(2, 130), (9, -9)])
def test_a_stopped_job_keeps_what_it_finished_and_goes_on(tmp_path, passes, signal, status):
    sources = [video(tmp_path / "first.mp4", 900), video(tmp_path / "second.mp4", 899)]
    code = (
        "import signal, sys; from experiments.cli import main;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "extract", *(source.path for source in sources)]
    options = ["--streams", "face", "--out", tmp_path, "--devices", "cpu"]
    job = subprocess.Popen(
        command + options, stderr=subprocess.PIPE, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    while not list(tmp_path.glob("cache/features/*/face-*.json")) and job.poll() is None:
        time.sleep(0.005)
    job.send_signal(signal)
    assert b"Traceback" not in job.communicate()[1] and job.returncode == status
    assert [features.steps for features in extract(sources, FACE, tmp_path / "cache")] == [113, 113]
    assert passes == [("second.mp4", 1)]


def test_a_read_only_study_is_cached_elsewhere(tmp_path):
    assert default_cache(tmp_path) == tmp_path / "cache"
    tmp_path.chmod(0o555)
    assert default_cache(tmp_path) == default_cache(None) != tmp_path / "cache"


def test_a_read_only_cache_serves_what_it_has_and_is_not_touched(tmp_path, passes, monkeypatch):
    monkeypatch.setattr("dyadscope.io.cache.user_cache_path", lambda name: tmp_path / "user")
    old, new, cache = video(tmp_path / "old.mp4"), video(tmp_path / "new.mp4", 30), tmp_path / "cache"
    extract([old], FACE, cache)
    cache.chmod(0o555)
    before = set(cache.rglob("*"))
    for _ in range(2):
        found = extract([old, new], FACE, cache)
    assert [one.paths[0].relative_to(tmp_path).parts[0] for one in found] == ["cache", "user"]
    assert set(cache.rglob("*")) == before and len(passes) == 2


@pytest.mark.parametrize("link", ["cache", "cache/videos", "cache/features", "entry", "lock"])
def test_nothing_is_written_through_a_link_in_a_studys_cache(tmp_path, monkeypatch, link):
    monkeypatch.setattr("dyadscope.io.cache.user_cache_path", lambda name: tmp_path / "user")
    source, study, outside = video(tmp_path / "a.mp4"), tmp_path / "study", tmp_path / "outside"
    entry = f"cache/features/{sha256(source.path)[:16]}"
    path = study / {"entry": entry, "lock": f"{entry}/.lock"}.get(link, link)
    path.parent.mkdir(parents=True)
    outside.mkdir()
    path.symlink_to(outside / "file" if link == "lock" else outside)
    with nullcontext() if link in ("cache", "lock") else pytest.raises(InputError, match="through a link"):
        extract([source], FACE, default_cache(study))
    assert not list(outside.iterdir())


class Brightness(Stream):
    def open(self, job):
        return Batches(job, (16, 16), self.settings.step, lambda frames: torch.tensor([[np.mean(frames)]]))


def test_a_new_stream_needs_only_its_line_in_the_catalogue(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "own_streams", SimpleNamespace(Brightness=Brightness))
    monkeypatch.setitem(STREAMS, "brightness", StreamSpec("own_streams:Brightness", (), lambda _: []))
    source = Source(write_video(tmp_path / "a.mp4", [np.full((96, 160, 3), 100, np.uint8)] * 20))
    (features,) = extract([source], ExtractSettings(streams="face,brightness"), tmp_path)
    assert features.channels == 30 and features.read()[:, -1] == pytest.approx([100] * 3, abs=3)


def test_a_signature_gives_back_its_settings_only_with_the_same_weights(models, tmp_path, monkeypatch):
    settings = ExtractSettings(streams="rgb", step=16, framing="whole")
    stored = json.loads(json.dumps(signature(settings)))
    assert settings_of(stored) == settings
    state = torch.load(models / "rgb_imagenet.pt")
    state["Mixed_5c.b0.bn.bias"] += 1
    torch.save(state, tmp_path / "rgb_imagenet.pt")
    monkeypatch.setenv("DYADSCOPE_MODELS", str(tmp_path))
    with pytest.raises(InputError, match="the weights of rgb"):
        settings_of(stored)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"streams": ("rbg",)}, "Did you mean 'rgb'"),
        ({"streams": ()}, "at least one"),
        ({"step": 5}, "4, 8, 16"),
        ({"fps": float("nan")}, "from 1 to 120"),
        ({"image_model": "../../x"}, "owner/model"),
        ({"face": "child"}, "which face"),
    ],
)
def test_wrong_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ExtractSettings(**options)


def test_streams_may_be_written_in_any_order_and_way():
    assert ExtractSettings(streams="Flow, rgb") == ExtractSettings(streams=("rgb", "flow"))
