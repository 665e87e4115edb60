import io
import os
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from gaze_faces import write_interview

from dyadscope.errors import InputError
from dyadscope.gaze.prediction_inputs import load_prediction_inputs
from dyadscope.io.cache import cached_arrays
from dyadscope.io.study_settings import Settings


def digest_of(root):
    return load_prediction_inputs([root], Settings("run", {"video_size": "640x480"}))[0].sequence.digest()


def numbers(folder, compute, inputs=(), waiting=lambda: None):
    return cached_arrays(folder, "numbers", inputs, compute, waiting)[0].tolist()


def write_array(path, dtype, shape, content):
    entry = io.BytesIO()
    np.lib.format.write_array_header_1_0(entry, {"descr": dtype, "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("arr_0.npy", entry.getvalue() + content)


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[230] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:200]),
    "a flipped bit": flip_a_byte,
    "other shapes": lambda path: np.savez(path, np.zeros(3), np.zeros(3)),
    "no such region": lambda path: np.savez(path, np.full(5, 99), np.zeros((5, 7), np.float32)),
    "a face of no size": lambda path: np.savez(path, np.zeros((5, 68, 2), np.float32)),
    "a petabyte": lambda path: write_array(path, "<f4", (10**12, 68, 2), b""),
    "a bomb": lambda path: write_array(path, "<f4", (40_000, 68, 2), bytes(40_000 * 544)),
    "a pickle": lambda path: write_array(path, "|O", (1,), pickle.dumps(Trap(path.with_name("ran")))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_an_entry_that_is_not_whole_and_ours_is_made_again(tmp_path, damage):
    write_interview(tmp_path, "p1", ["nose", "jaw", "mouth", None, "outside"])
    clean, entries = digest_of(tmp_path), list(tmp_path.glob("cache/*/*.npz"))
    for path in entries:
        DAMAGE[damage](path)
    assert len(entries) == 2 and digest_of(tmp_path) == clean
    assert not list(tmp_path.rglob("ran"))


@pytest.mark.parametrize("damage", ["cut short", "a flipped bit", "a petabyte", "a pickle"])
def test_a_damaged_entry_with_no_record_is_made_again(tmp_path, damage):
    numbers(tmp_path, lambda: [np.arange(99)])
    (path,) = tmp_path.glob("*/*.npz")
    path.with_suffix(".json").unlink()
    assert numbers(tmp_path, None) == list(range(99))
    DAMAGE[damage](path)
    assert numbers(tmp_path, lambda: [np.array([1])]) == [1] and not list(tmp_path.rglob("ran"))


def test_a_link_in_the_cache_leads_nothing_outside(tmp_path):
    for name in ("cache", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "cache" / "numbers-1").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="link"):
        numbers(tmp_path / "cache", lambda: [np.ones(1)])
    assert not any((tmp_path / "elsewhere").iterdir())


def test_a_read_only_cache_is_read_and_what_it_lacks_is_kept_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr("dyadscope.io.cache.default_cache", lambda study: tmp_path / "users")
    numbers(tmp_path / "cache", lambda: [np.array([1])], ["old"])
    (tmp_path / "cache").chmod(0o555)
    before = sorted((tmp_path / "cache").rglob("*"))
    numbers(tmp_path / "cache", lambda: [np.array([2])], ["new"])
    assert [numbers(tmp_path / "cache", None, [name]) for name in ("old", "new")] == [[1], [2]]
    assert sorted((tmp_path / "cache").rglob("*")) == before


def test_a_second_command_waits_for_the_firsts_result(tmp_path):
    begun, waited = Event(), Event()

    def compute():
        begun.set()
        assert waited.wait(60)
        return [np.array([1])]

    with ThreadPoolExecutor() as pool:
        first = pool.submit(numbers, tmp_path, compute)
        assert begun.wait(60)
        assert numbers(tmp_path, None, waiting=waited.set) == first.result() == [1]
