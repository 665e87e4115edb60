import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from videos import click, number_in, numbered, write_video

from dyadscope.errors import InputError
from dyadscope.media import decord_frames, pyav_frames
from dyadscope.media.probe import probe
from dyadscope.media.reader import read_frames, read_views
from dyadscope.media.sound import read_sound

COUNT = 150
FRAMES = [numbered(number) for number in range(COUNT)]
B_FRAMES = {"bf": "2", "g": "12"}
KINDS = {
    "h264.mp4": {},
    "ntsc.mp4": {"fps": Fraction(30000, 1001)},
    "fast.mov": {"fps": 60},
    "slow.mkv": {"fps": 12},
    "hevc.mp4": {"codec": "libx265"},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": B_FRAMES},
    "mpeg2.ts": {"codec": "mpeg2video", "options": B_FRAMES},
    "h264.ts": {},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mpeg4_b_frames.avi": {"codec": "mpeg4", "options": B_FRAMES},
    "h264.avi": {},
    "wmv2.wmv": {"codec": "wmv2", "fps": 30},
    "h264.flv": {},
    "live.webm": {"codec": "libvpx", "container_options": {"live": "1"}},
}


def numbers(path, fps=25, **options):
    video = probe(path)
    return [number_in(frame) for frame in read_frames(video, video.clock(fps), **options)]


def on_screen(starts, ticks, fps=25):
    """The frames that a player shows in the middle of each period."""
    middles = (np.arange(ticks) + 0.5) / fps
    return (np.searchsorted(starts, middles + 0.001, side="right") - 1).clip(0).tolist()


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_gives_the_right_frame_at_the_right_second(tmp_path, name):
    path = write_video(tmp_path / name, FRAMES, **KINDS[name])
    fps = float(KINDS[name].get("fps", 25))
    video = probe(path)
    assert video.duration == pytest.approx(COUNT / fps, abs=0.002)
    assert (video.width, video.height, video.has_audio) == (160, 96, False)
    assert numbers(path, fps) == list(range(COUNT))
    assert numbers(path, 7) == on_screen(np.arange(COUNT) / fps, int(np.ceil(COUNT / fps * 7)), 7)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts"])
def test_variable_frame_rate(tmp_path, name):
    times = np.r_[0, np.random.default_rng(0).choice([0.015, 0.03, 0.07, 0.3], COUNT - 1).cumsum()].round(3)
    found = numbers(write_video(tmp_path / name, FRAMES, times=times))
    assert len(found) == pytest.approx(times[-1] * 25, abs=2)
    assert found == on_screen(times, len(found))


def test_frames_dropped_from_an_avi_leave_the_rest_in_place(tmp_path):
    times = np.r_[0:30, 50:170] / 25
    path = write_video(tmp_path / "v.avi", FRAMES, codec="mpeg4", times=times)
    assert numbers(path) == on_screen(times, 170)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts"])
def test_a_file_whose_clock_starts_late_starts_at_zero(tmp_path, name):
    path = write_video(tmp_path / name, FRAMES, times=10 + np.arange(COUNT) / 25)
    assert numbers(path) == list(range(COUNT))


def test_a_picture_that_starts_after_the_sound_keeps_its_delay(tmp_path):
    times = 1 + np.arange(COUNT) / 25
    path = write_video(tmp_path / "v.mkv", FRAMES, times=times, sound=click(1, 4), sound_codec="pcm_s16le")
    assert numbers(path) == [0] * 25 + list(range(COUNT))


def test_an_mp4_trimmed_without_encoding_starts_at_the_cut(tmp_path):
    path = write_video(tmp_path / "v.mp4", FRAMES, times=(np.arange(COUNT) - 20) / 25)
    assert numbers(path) == list(range(20, COUNT))


@pytest.mark.parametrize("quarters", [1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation(tmp_path, quarters, mirrored):
    stored = [np.rot90(frame[:, ::-1] if mirrored else frame, -quarters) for frame in FRAMES[:10]]
    path = write_video(
        tmp_path / "v.mp4",
        stored,
        setup=lambda stream: stream.set_display_rotation(90 * quarters, hflip=mirrored),
    )
    assert (probe(path).width, probe(path).height) == (160, 96)
    assert numbers(path) == list(range(10))


def test_a_crop_is_in_displayed_pixels_whatever_the_rotation_and_pixel_shape(tmp_path):
    def setup(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    split_screen = [np.hstack([numbered(200 - number), numbered(number)]) for number in range(10)]
    path = write_video(tmp_path / "v.mp4", [np.rot90(each[::2], -1) for each in split_screen], setup=setup)
    video = probe(path)
    assert (video.width, video.height) == (320, 96)
    assert numbers(path, crop=(160, 0, 160, 96)) == list(range(10))
    assert next(read_frames(video, [0], crop=(0, 0, 160, 96))).shape == (96, 160, 3)
    with pytest.raises(InputError, match="320 × 96"):
        numbers(path, crop=(200, 0, 160, 96))


def woven(count, width, height, first_row):
    """Frames whose first field shows an even number, and whose second shows the next."""
    frames = [numbered(2 * number + 1, width, height) for number in range(count)]
    for number, frame in enumerate(frames):
        frame[first_row::2] = numbered(2 * number, width, height)[first_row::2]
    return frames


@pytest.mark.parametrize("name", ["v.dv", "v.avi"])
def test_dv_is_deinterlaced_and_widened(tmp_path, name):
    def setup(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(64, 45)

    path = write_video(tmp_path / name, woven(12, 720, 576, 1), codec="dvvideo", setup=setup)
    assert (probe(path).width, probe(path).height) == (1024, 576)
    assert numbers(path) == list(range(0, 24, 2))


def test_interlaced_h264(tmp_path):
    path = write_video(tmp_path / "v.mp4", woven(30, 160, 96, 1), options={"flags": "+ildct+ilme"})
    assert numbers(path) == list(range(0, 60, 2))


def test_a_picture_that_changes_size_keeps_the_first(tmp_path):
    small = write_video(tmp_path / "a.ts", FRAMES[:25], times=1 + np.arange(25) / 25)
    larger = [numbered(number, 320, 192) for number in range(25, 50)]
    large = write_video(tmp_path / "b.ts", larger, times=2 + np.arange(25) / 25)
    (tmp_path / "v.ts").write_bytes(small.read_bytes() + large.read_bytes())
    assert numbers(tmp_path / "v.ts") == list(range(50))


def test_files_joined_end_to_end_are_refused(tmp_path):
    path = write_video(tmp_path / "v.ts", FRAMES)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(InputError, match="jumps back"):
        numbers(path)


def noisy(count=75):
    rng = np.random.default_rng(0)
    return [rng.integers(0, 255, (96, 160, 3), np.uint8) for _ in range(count)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("index_last.mp4", {}),
        ("index_first.mp4", {"container_options": {"movflags": "faststart"}}),
        ("v.mkv", {}),
        ("v.flv", {}),
        ("v.avi", {"codec": "mpeg4"}),
        ("v.wmv", {"codec": "wmv2"}),
        ("v.mpg", {"codec": "mpeg2video"}),
        ("v.ts", {}),
    ],
)
def test_a_truncated_file_is_reported(tmp_path, name, options):
    path = write_video(tmp_path / name, noisy(), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10 | 1])
    with pytest.raises(InputError, match=rf"{name} is cut short"):
        probe(path)


@pytest.mark.parametrize("name", ["v.mp4", "v.mov"])
def test_a_file_that_is_blank_in_the_middle_is_refused(tmp_path, name):
    path = write_video(tmp_path / name, noisy(), codec="libx264" if name == "v.mp4" else "mpeg4")
    data = bytearray(path.read_bytes())
    data[len(data) // 4 : len(data) * 9 // 10] = bytes(len(data) * 9 // 10 - len(data) // 4)
    path.write_bytes(data)
    video = probe(path)
    with pytest.raises(InputError, match="damaged"):
        list(read_frames(video, video.clock(25)))


def test_damage_in_an_avi_does_not_move_later_frames(tmp_path):
    path = write_video(tmp_path / "v.avi", FRAMES, codec="mpeg4", options={"g": "5"})
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + len(data) // 30] = bytes(len(data) // 30)
    path.write_bytes(data)
    assert [number_in(frame) for frame in read_frames(probe(path), [1.02, 5.02])] == [25, 125]


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts"])
def test_neither_longer_sound_nor_its_padding_changes_the_clock(tmp_path, name):
    path = write_video(tmp_path / name, FRAMES, sound=click(1, 12))
    assert probe(path).duration == pytest.approx(6, abs=0.002)
    assert numbers(path) == list(range(COUNT))


def test_other_files_are_refused(tmp_path):
    write_video(tmp_path / "other.ts", FRAMES)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.ts\n")
    for name in ("hls.mp4", "hls.m3u8"):
        (tmp_path / name).write_text(
            "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nother.ts\n#EXT-X-ENDLIST\n"
        )
    (tmp_path / "empty.mp4").touch()
    for name in ("list.mp4", "hls.mp4", "hls.m3u8", "empty.mp4", "no.mp4"):
        with pytest.raises(InputError, match="missing" if name == "no.mp4" else "not a video"):
            probe(tmp_path / name)


@pytest.mark.parametrize("size", [(160, 96), (342, 256), (94, 56)])
def test_decord_and_pyav_give_the_same_pixels(tmp_path, size):
    pytest.importorskip("decord")
    if torch.cuda.is_available():
        torch.cuda.init()
    video = probe(write_video(tmp_path / "v.mp4", noisy(20)))
    assert decord_frames.timestamps(video, size) == pytest.approx(np.arange(20) / 25)
    by_decord = list(read_frames(video, video.clock(25), size))
    by_pyav = [views[0] for views in read_views(video, video.clock(25), [size, (32, 32)], threads=2)]
    np.testing.assert_array_equal(by_decord, by_pyav)


@pytest.mark.parametrize("size", [(1920, 1920), (80, 96)], ids=["too much memory", "other pixels"])
def test_decord_is_not_used_where_it_would_go_wrong(tmp_path, size):
    assert decord_frames.timestamps(probe(write_video(tmp_path / "v.mp4", FRAMES)), size) is None


@pytest.mark.parametrize("delay", [0.0, 0.7])
@pytest.mark.parametrize(
    ("name", "codec", "sound_codec"),
    [
        ("v.mp4", "libx264", "aac"),
        ("v.mkv", "libx264", "pcm_s16le"),
        ("v.ts", "mpeg2video", "mp2"),
        ("v.mpg", "mpeg2video", "ac3"),
        ("v.wmv", "wmv2", "wmav2"),
    ],
)
def test_a_click_sounds_while_its_frame_shows(tmp_path, name, codec, sound_codec, delay):
    sound = click(1.61 - delay, 3 - delay)
    path = write_video(
        tmp_path / name, FRAMES, codec=codec, sound=sound, sound_codec=sound_codec, sound_start=delay
    )
    video = probe(path)
    samples = np.concatenate(list(read_sound(video, 16000, 0.81)))
    heard = np.average(np.arange(len(samples)), weights=samples**2) / 16000
    assert [number_in(frame) for frame in read_frames(video, [heard - 0.01, heard + 0.01])] == [40, 40]


def test_a_gap_in_the_sound_does_not_move_what_follows(tmp_path):
    whole = write_video(tmp_path / "whole.mkv", FRAMES, sound=click(4, 6))
    with av.open(whole) as source, av.open(tmp_path / "gap.mkv", "w") as copy:
        streams = [copy.add_stream_from_template(stream) for stream in source.streams]
        for packet in source.demux():
            if packet.size and not (packet.stream.type == "audio" and 1 < packet.pts * packet.time_base < 2):
                packet.stream = streams[packet.stream_index]
                copy.mux(packet)
    (samples,) = read_sound(probe(tmp_path / "gap.mkv"), 16000, 6)
    assert np.abs(samples).argmax() / 16000 == pytest.approx(4.01, abs=0.015)


def test_a_video_without_sound_reads_as_silence(tmp_path):
    blocks = list(read_sound(probe(write_video(tmp_path / "v.mp4", FRAMES)), 16000, 2))
    np.testing.assert_array_equal(blocks, np.zeros((3, 32000)))


def test_probing_imports_no_torch(tmp_path):
    path = write_video(tmp_path / "é: a.mp4", FRAMES)
    code = (
        "import sys, pathlib; from dyadscope.media.probe import probe;"
        "print(probe(pathlib.Path(sys.argv[1])).duration, 'torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, path.name], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["6.0", "False"], done.stderr


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, av.__name__, None)
    with pytest.raises(InputError, match=r"install .\.\[video\]"):
        probe(tmp_path / "v.mp4")


@pytest.mark.parametrize(("suffix", "threads"), [(".mp4", 1), (".mkv", 3)])
@pytest.mark.parametrize("rate", [2, 12.5])
def test_skipping_frames_that_nobody_needs_changes_none_that_are_read(tmp_path, suffix, threads, rate):
    times = np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.2], 120, p=[0.6, 0.3, 0.1]))
    options = {"x264-params": "bframes=3:b-adapt=0:keyint=40:scenecut=0:open-gop=1"}
    frames = [numbered(number) for number in range(120)]
    video = probe(write_video(tmp_path / f"v{suffix}", frames, times=times, options=options))
    clock, sizes = video.clock(rate), [(160, 96), (32, 32)]
    skipping, plain = (
        [views[0] for views in read_views(video, clock, sizes, None, threads, skip)] for skip in (True, False)
    )
    np.testing.assert_array_equal(skipping, plain)
    assert len(list(pyav_frames.frames(video, sizes, video.region(None), threads, clock))) < 100
