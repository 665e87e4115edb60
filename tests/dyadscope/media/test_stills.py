import pytest
from videos import number_in, numbered, write_video

from dyadscope.media import stills
from dyadscope.media.probe import probe


@pytest.mark.parametrize(
    ("name", "codec", "seeks"),
    [("a.mp4", "libx264", True), ("a.mkv", "libx264", True), ("a.avi", "mpeg4", False)],
)
def test_each_still_is_the_frame_on_screen(tmp_path, monkeypatch, name, codec, seeks):
    path = write_video(tmp_path / name, list(map(numbered, range(100))), codec=codec, options={"g": "12"})
    if seeks:
        monkeypatch.setattr(stills, "read_frames", None)
    frames = stills.read_stills(probe(path), [0.01, 0.47, 0.48, 2.3, 3.99])
    assert list(map(number_in, frames)) == [0, 11, 12, 57, 99]
