"""How often offsets are found, on a study's sound as two simulated microphones would hear it.

python benchmarks/offsets.py STUDY [--pairs N] [--seconds S] [--seed N] [--hour]
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import signal
from scipy.io import wavfile
from tabulate import tabulate

from dyadscope.behaviour.loading import load_study
from dyadscope.behaviour.offsets import FRAME_S
from dyadscope.media.probe import probe_sound
from dyadscope.media.sound import read_sound
from dyadscope.media.synchronization import Match, find_offset, sound_changes

RATE = 16000
SNRS = (10, 0, -5, -10, -15)  # of the second microphone, in dB. The first has 20


def heard(sound: np.ndarray, snr: float, rng: np.random.Generator) -> np.ndarray:
    """With a room's echo as loud as the direct sound, a microphone's band, pink-like noise and any gain."""
    echo_s = rng.uniform(0.2, 0.7)
    times = np.arange(round(echo_s * RATE)) / RATE
    room = rng.normal(size=len(times)) * 10 ** (-3 * times / echo_s)
    room /= np.linalg.norm(room)
    room[0] = 1
    band = signal.butter(2, [rng.uniform(60, 400), rng.uniform(3000, 7000)], "band", fs=RATE, output="sos")
    sound = signal.sosfilt(band, signal.oaconvolve(sound, room)[: len(sound)])
    noise = signal.lfilter([1], [1, -rng.uniform(0, 0.9)], rng.normal(size=len(sound)))
    sound = sound + noise * sound.std() / noise.std() * 10 ** (-snr / 20)
    return sound / np.abs(sound).max() * 10 ** rng.uniform(-1.5, 0)


def matched(first: np.ndarray, other: np.ndarray, folder: Path) -> tuple[Match, float]:
    """Save the two at different sample rates. Gives their match, and the CPU seconds that it took."""
    paths = folder / "first.wav", folder / "other.wav"
    wavfile.write(paths[0], RATE, (32000 * first).astype(np.int16))
    wavfile.write(paths[1], 22050, (25000 * signal.resample_poly(other, 441, 320)).astype(np.int16))
    start = time.process_time()
    return find_offset(*(sound_changes(probe_sound(path)) for path in paths)), time.process_time() - start


def outcome(match: Match, offset: float | None) -> str:
    if not match.is_sure or match.drift > 2 * FRAME_S:
        return "refused"
    return "right" if offset is not None and abs(match.offset - offset) <= FRAME_S else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=30, help="of each scene")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--hour", action="store_true", help="also time an hour, with a clock that drifts")
    options = parser.parse_args()
    rng, size = np.random.default_rng(options.seed), round(options.seconds * RATE)
    recordings = load_study(options.study).recordings
    paths = [item.main.path for item in recordings if item.main and item.subset != "test"]
    sound = np.concatenate([block for path in paths for block in read_sound(probe_sound(path), RATE, 1)])
    scenes = [scene for scene in sound[: len(sound) // size * size].reshape(-1, size) if scene.any()]
    counts: dict[str, Counter[str]] = {}
    errors = []
    with TemporaryDirectory() as folder:
        for _ in range(options.pairs):
            scene, unrelated = (scenes[at] for at in rng.choice(len(scenes), 2, replace=False))
            shift = int(rng.uniform(-0.3, 0.3) * size)  # so they share 70 to 100 % of the scene
            parts = slice(0, size - abs(shift)), slice(abs(shift), size)
            one, two = parts if shift > 0 else parts[::-1]
            loop = np.resize(scene[scene.argmax() // RATE * RATE :][: int(rng.uniform(0.5, 1) * RATE)], size)
            cases: dict[str, tuple[np.ndarray, np.ndarray, int, float | None]]
            cases = {f"{snr} dB": (scene, scene, snr, shift / RATE) for snr in SNRS}
            voices = unrelated * scene.std() / unrelated.std()
            cases |= {"other voices, 0 dB": (scene, scene + voices, 20, shift / RATE)}
            cases |= {"unrelated": (scene, unrelated, 20, None), "periodic": (loop, loop, 20, None)}
            cases |= {"noise alone": (scene, scene, -100, None)}
            for name, (first, other, snr, offset) in cases.items():
                match, _ = matched(heard(first, 20, rng)[one], heard(other, snr, rng)[two], Path(folder))
                counts.setdefault(name, Counter())[result := outcome(match, offset)] += 1
                errors += [abs(match.offset - offset)] if offset is not None and result == "right" else []
        columns = ["right", "refused", "wrong"]
        print(tabulate([[name, *(own[key] for key in columns)] for name, own in counts.items()], columns))
        print(f"Largest error of those that are right: {1000 * max(errors):.0f} ms")
        if options.hour:
            # Each pass through the study's sound has another speed, so that none repeats.
            hour = np.concatenate([signal.resample_poly(sound, up, 10) for up in (10, 12, 8)])
            hour = hour[: 3600 * RATE]
            first, other = heard(hour, 20, rng), heard(hour, 0, rng)[20 * RATE :]
            for ppm in (0, 50, 1000):
                drifting = np.delete(other, np.s_[:: 10**6 // ppm]) if ppm else other
                match, seconds = matched(first, drifting, Path(folder))
                print(f"{len(hour) / RATE:.0f} s, 20 s late, {ppm} ppm: {match}, {seconds:.1f} CPU s")


if __name__ == "__main__":
    main()
