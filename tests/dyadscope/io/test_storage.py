import subprocess
import sys

import pytest

from dyadscope.io.storage import replacing, write_text

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX links and limits")


def python(code, folder):
    start = "import os, resource\nfrom pathlib import Path\nfrom dyadscope.io.storage import *\n"
    return subprocess.run([sys.executable, "-c", start + code], cwd=folder, capture_output=True, text=True)


def test_a_full_disk_names_the_file_and_keeps_the_old_one(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    done = python(
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)); write_text(Path('a.csv'), 'x' * 99)", tmp_path
    )
    assert done.stderr.endswith("'a.csv'\n")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "old"}


def test_what_a_killed_writer_left_is_removed_and_a_live_writers_file_is_not(tmp_path):
    with replacing(tmp_path / "live.csv") as partial:
        partial.write_text("live")
        python("with replacing(Path('a.csv')) as partial: partial.touch(); os._exit(1)", tmp_path)
        assert len(list(tmp_path.glob(".partial*"))) == 2
        python("write_text(Path('b.csv'), '')", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"live.csv", "b.csv"}


def test_files_written_together_keep_their_own_content(tmp_path):
    names = "a.csv", "n" * 250 + ".csv"
    with replacing(tmp_path / names[0]) as first, replacing(tmp_path / names[1]) as second:
        first.write_text("1")
        second.write_text("2")
    assert [(tmp_path / name).read_text() for name in names] == ["1", "2"]


def test_a_link_is_replaced_and_not_followed(tmp_path):
    (tmp_path / "theirs").write_text("theirs")
    (tmp_path / "a.csv").symlink_to(tmp_path / "theirs")
    write_text(tmp_path / "a.csv", "ours")
    assert [(tmp_path / name).read_text() for name in ("theirs", "a.csv")] == ["theirs", "ours"]
