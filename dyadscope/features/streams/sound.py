"""A recording's sound, 25 times a second: its spectrum, and the inner layers of the Whisper encoder."""

from collections.abc import Callable

import numpy as np
import torch

from dyadscope.features.spool import Spool
from dyadscope.features.streams.audio import SILENCE, WhisperEncoder
from dyadscope.features.streams.base import Job, Sink, Stream
from dyadscope.features.streams.catalogue import SOUND_RATE
from dyadscope.hardware import one_at_a_time
from dyadscope.media.sound import read_sound
from dyadscope.spans import lengths, runs

_HZ, _BLOCK_S = 16_000, 30
_STEP = round(_HZ / SOUND_RATE)  # in samples
_HOPS = 4  # of the spectrum in a step
_BANDS, _WINDOW = 64, 512
_LAGS = slice(_HZ // 1000, _HZ // 70)  # pitches from 70 to 1000 Hz
_MUTED_S = 5.0  # recorders that gate noise leave shorter stretches of digital silence


class SoundSpectrum(Stream):
    def load(self) -> None:
        mels = np.linspace(np.log1p(50 / 700), np.log1p(_HZ / 2 / 700), _BANDS + 2)
        edges, bins = 700 * np.expm1(mels), np.fft.rfftfreq(2 * _WINDOW, 1 / _HZ)
        bands = [np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(_BANDS)]
        self.bands = torch.tensor(np.array(bands).T, dtype=torch.float32)

    def open(self, job: Job) -> Sink:
        return _SoundSink(job, self.encode, _BANDS + 3 * _HOPS)

    def encode(self, sound: np.ndarray) -> np.ndarray:
        """Each step's log-mel bands, then the loudness, periodicity and pitch of each quarter of it."""
        hop, window = _STEP // _HOPS, torch.hann_window(_WINDOW)
        padded = torch.from_numpy(np.pad(sound, (_WINDOW - hop) // 2, "reflect"))
        power = torch.fft.rfft(padded.unfold(0, _WINDOW, hop) * window, 2 * _WINDOW).abs().square()
        bands = (power @ self.bands).unflatten(0, (-1, _HOPS)).mean(1)
        loudness = torch.from_numpy(sound).view(-1, hop).square().mean(1)
        correlation = torch.fft.irfft(power)
        periodicity, lag = (correlation[:, _LAGS] / (correlation[:, :1] + 1e-9)).max(1)
        pitch = periodicity * torch.log(_HZ / 250 / (lag + _LAGS.start))
        quarters = [one.view(-1, _HOPS) for one in ((loudness + 1e-9).log10(), periodicity, pitch)]
        return torch.cat([(bands + 1e-7).log10(), *quarters], 1).numpy()


class SoundEmbedding(WhisperEncoder):
    """An early layer keeps the timing of a sound, and a later one tells whose voice it is."""

    def load(self) -> None:
        super().load()
        layers = self.encoder.layers
        self.kept = [len(layers) // 4, 3 * len(layers) // 4]
        self.encoder.layers = layers[: self.kept[1]]

    def open(self, job: Job) -> Sink:
        return _SoundSink(job, self.encode, len(self.kept) * self.encoder.config.d_model)

    def encode(self, sound: np.ndarray) -> np.ndarray:
        with one_at_a_time(self.device):
            mel = self.log_mel(sound)
            with self.autocast():
                states = self.encoder(mel, output_hidden_states=True).hidden_states
            values = torch.cat([states[layer][0].float() for layer in self.kept], 1).cpu()
        # Position p is centred on p × 20 ms, so a step has one at its centre and one at each edge.
        centres, edges = values[1::2], torch.cat([values[::2], values[-1:]])
        return (centres / 2 + (edges[:-1] + edges[1:]) / 4).numpy()


class _SoundSink(Sink):
    """Encodes a block of sound whenever the clock reaches it."""

    def __init__(self, job: Job, encode: Callable[[np.ndarray], np.ndarray], channels: int) -> None:
        self._encode, self._blocks = encode, read_sound(job.video, _HZ, _BLOCK_S)
        self._silent = np.ones(len(job.video.clock(SOUND_RATE)), bool)
        self.times = np.arange(0, len(self._silent), _BLOCK_S * SOUND_RATE) / SOUND_RATE
        self._values, self._filled = Spool(job.folder, len(self._silent), 1 + channels), 0

    def add(self, frame: None) -> None:
        block, rows = next(self._blocks), slice(self._filled, self._filled + _BLOCK_S * SOUND_RATE)
        silent = np.abs(block).reshape(-1, _STEP).max(1) < SILENCE
        if not silent.all():
            values = self._encode(block)[: len(self._silent[rows])]
            self._values.write(rows.start, np.pad(values, ((0, 0), (1, 0)), constant_values=1))
            self._silent[rows] = silent[: len(values)]
        self._filled = rows.stop

    def finish(self) -> Spool:
        quiet = runs(self._silent)
        for first, stop in quiet[lengths(quiet) >= min(_MUTED_S * SOUND_RATE, len(self._silent))].tolist():
            self._values.clear(first, stop)
        if self._silent.all():
            self.notice = "There is no sound"
        return self._values
