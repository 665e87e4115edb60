"""Small videos in which each frame shows its own number."""

from fractions import Fraction

import av
import numpy as np

BITS = 8
SOUND_RATE = 48000


def numbered(number, width=160, height=96):
    """Stripes that spell the number in binary, over a strip that is red on the left and blue on the right."""
    frame = np.zeros((height, width, 3), np.uint8)
    frame[: height * 3 // 4] = 255 * (number >> (np.arange(width) * BITS // width) & 1)[None, :, None]
    frame[height * 3 // 4 :, : width // 2, 0] = frame[height * 3 // 4 :, width // 2 :, 2] = 255
    return frame


def number_in(frame):
    """The number of a frame, which must be upright, not mirrored and not a blend of two."""
    height, width, _ = frame.shape
    assert frame[height * 7 // 8, width // 4].argmax() == 0
    assert frame[height * 7 // 8, width * 3 // 4].argmax() == 2
    stripes = frame[height // 4 : height // 2, ((np.arange(BITS) + 0.5) * width / BITS).astype(int), 1]
    bits = stripes[0] > 128
    assert np.abs(stripes - 255.0 * bits).max() < 70
    return int(bits @ (1 << np.arange(BITS)))


def write_video(
    path,
    frames,
    *,
    codec="libx264",
    fps=25,
    times=None,
    options=None,
    container_options=None,
    setup=None,
    sound=None,
    sound_codec="aac",
    sound_start=0.0,
):
    """`times` gives each frame's timestamp in seconds, and `setup` may change the stream before encoding."""
    defaults = {"libx264": {"preset": "veryfast"}, "libx265": {"x265-params": "log-level=none"}}
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        stream = container.add_stream(codec, Fraction(fps), options=defaults.get(codec, {}) | (options or {}))
        stream.height, stream.width, _ = frames[0].shape
        stream.bit_rate = 1_000_000
        base = 1 / Fraction(fps)
        if times is not None and codec == "libx264":
            base = stream.codec_context.time_base = Fraction(1, 1000)
        if setup:
            setup(stream)
        packets = []
        if sound is not None:
            track = container.add_stream(sound_codec, SOUND_RATE, layout="stereo")
            track.bit_rate = 128_000
            block = av.AudioFrame.from_ndarray(np.stack([sound, sound]).astype("f4"), "fltp", "stereo")
            block.sample_rate, block.time_base = SOUND_RATE, Fraction(1, SOUND_RATE)
            block.pts = round(sound_start * SOUND_RATE)
            packets += [*track.encode(block), *track.encode()]
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = index if times is None else round(times[index] / base), base
            packets += stream.encode(frame)
        packets += stream.encode()
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def click(at, length):
    """`length` seconds of silence, with 20 ms of noise from `at`."""
    sound = np.zeros(round(length * SOUND_RATE))
    sound[round(at * SOUND_RATE) :][:960] = np.random.default_rng(0).uniform(-0.9, 0.9, 960)
    return sound


def babble(seconds, seed=0):
    """Short tones of any pitch and length, as no other seed has them."""
    rng, sound = np.random.default_rng(seed), np.zeros(round(seconds * SOUND_RATE))
    for start in rng.integers(0, len(sound), round(8 * seconds)):
        times = np.arange(rng.integers(2000, 12000))[: len(sound) - start] / SOUND_RATE
        sound[start:][: len(times)] += 0.1 * np.sin(2 * np.pi * rng.uniform(200, 3400) * times)
    return sound


def write_sound(path, sound, codec="pcm_s16le", rate=SOUND_RATE):
    """`sound` is at SOUND_RATE, and is stored at `rate`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        track = container.add_stream(codec, rate, layout="mono")
        block = av.AudioFrame.from_ndarray(sound[None].astype("f4"), "fltp", "mono")
        block.sample_rate, block.time_base, block.pts = SOUND_RATE, Fraction(1, SOUND_RATE), 0
        container.mux([*track.encode(block), *track.encode()])
    return path
