import numpy as np
import pytest

from dyadscope.errors import InputError
from dyadscope.media.probe import probe_media, probe_sound
from dyadscope.media.sound import read_sound
from dyadscope.media.synchronization import find_offset, sound_changes
from tests.support.videos import SOUND_RATE, babble, click, write_sound

CODECS = {
    "wav": "pcm_s16le",
    "aiff": "pcm_s16be",
    "flac": "flac",
    "mp3": "libmp3lame",
    "m4a": "aac",
    "opus": "libopus",
    "mp4": "aac",
    "webm": "libopus",
}
SCENE = babble(40)


@pytest.mark.parametrize("suffix", CODECS)
def test_a_sound_file_starts_at_its_first_sample_and_is_refused_when_cut(tmp_path, suffix):
    path = write_sound(tmp_path / f"a.{suffix}", click(1, 3) + babble(3) / 10, CODECS[suffix])
    media = probe_media(path)
    sound = next(read_sound(media, 16000, 3))
    assert media.width == 0 and media.duration == pytest.approx(3, abs=0.04)
    assert np.argmax(np.abs(sound) > 0.2) / 16000 == pytest.approx(1, abs=0.005)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    with pytest.raises(InputError, match="cut short"):
        probe_media(path)


def matched(folder, first, other):
    paths = write_sound(folder / "a.wav", first), write_sound(folder / "b.wav", other, rate=11025)
    return find_offset(*(sound_changes(probe_sound(path)) for path in paths))


def part(start, end, scene=SCENE):
    return scene[round(start * SOUND_RATE) : round(end * SOUND_RATE)]


@pytest.mark.parametrize(("start", "end"), [(13.37, 40), (0.5, 22), (14, 20), (0, 40)])
def test_an_offset_is_found_in_noise_that_is_louder_than_the_sound(tmp_path, start, end):
    other = part(start, end)
    noisy = other + np.random.default_rng(0).normal(0, 2 * other.std(), len(other))
    match = matched(tmp_path, part(10, 30), noisy / 10)
    assert match.is_sure and match.drift < 0.04 and match.offset == pytest.approx(start - 10, abs=0.015)


def test_unrelated_and_periodic_sound_are_unsure(tmp_path):
    loop, shared_tune = np.tile(part(0, 0.7), 20), babble(20, seed=1)
    part(8, 11, shared_tune)[:] = part(5, 8)
    assert not matched(tmp_path, part(0, 20), babble(20, seed=1)).is_sure
    assert not matched(tmp_path, part(0, 20), shared_tune).is_sure
    assert not matched(tmp_path, loop, loop[12345:]).is_sure


def test_drift_and_a_pause_are_measured(tmp_path):
    fast = np.interp(np.arange(0, len(SCENE), 1.002), np.arange(len(SCENE)), SCENE)
    assert matched(tmp_path, SCENE, fast).drift == pytest.approx(0.08, abs=0.025)
    paused = np.concatenate([part(0, 22), part(29, 40)])
    assert matched(tmp_path, SCENE, paused).drift == pytest.approx(7, abs=0.05)
