"""The Whisper encoder on each 30 seconds of sound, averaged within each step."""

from functools import cached_property

import numpy as np
import torch

from dyadscope.errors import require
from dyadscope.features.hub import load_model
from dyadscope.features.streams.base import Job, Sink, Stream
from dyadscope.media.extras import optional
from dyadscope.media.sound import read_sound

SILENCE = 1e-4  # of full scale: three levels of 16-bit sound


class WhisperEncoder(Stream):
    def load(self) -> None:
        folder = self.files[0].parent
        model = load_model(folder)
        require(
            model.config.model_type == "whisper",
            f"{self.settings.audio_model} is not a Whisper model. Choose another audio_model.",
        )
        self.encoder = model.encoder.to(self.device)
        self.mel = optional("transformers").WhisperFeatureExtractor.from_pretrained(folder)

    def log_mel(self, sound: np.ndarray) -> torch.Tensor:
        return self.mel(sound, sampling_rate=self.mel.sampling_rate, return_tensors="pt").input_features.to(
            self.device
        )


class Audio(WhisperEncoder):
    def open(self, job: Job) -> Sink:
        return _AudioSink(self, job)

    def encode(self, sound: np.ndarray) -> np.ndarray:
        """(positions, channels), evenly spaced from the start of the sound."""
        mel = self.log_mel(sound)
        with self.autocast():
            return self.encoder(mel).last_hidden_state[0].float().cpu().numpy()

    @cached_property
    def silence(self) -> np.ndarray:
        return self.encode(np.zeros(self.mel.n_samples, np.float32))


class _AudioSink(Sink):
    """Encodes the sound in step with the frames, so that one progress bar holds for every stream."""

    def __init__(self, stream: Audio, job: Job) -> None:
        self._stream, self._block_s = stream, stream.mel.chunk_length
        mean = stream.settings.downmix == "mean"
        self._blocks = read_sound(job.video, stream.mel.sampling_rate, self._block_s, mean)
        self.times, self._times = job.times, iter(job.times)
        self._reached = 0.0
        self._sums = np.zeros((job.steps, stream.encoder.config.d_model), np.float32)
        self._counts = np.zeros(job.steps)
        self.notice = "There is no sound, so the audio features are those of silence"

    def add(self, frame: None) -> None:
        if next(self._times) >= self._reached and (block := next(self._blocks, None)) is not None:
            self._add_block(block)

    def finish(self) -> np.ndarray:
        for block in self._blocks:
            self._add_block(block)
        if not self._counts[-1]:  # a last step that starts after the last position
            self._sums[-1], self._counts[-1] = self._sums[-2], self._counts[-2]
        return self._sums / self._counts[:, None]

    def _add_block(self, block: np.ndarray) -> None:
        if np.abs(block).max() < SILENCE:
            states = self._stream.silence
        else:
            states, self.notice = self._stream.encode(block), None
        times = self._reached + np.linspace(0, self._block_s, len(states), endpoint=False)
        steps = np.floor(self._stream.settings.stored_grid("audio").to_steps(times) + 0.5 + 1e-6).astype(int)
        inside = steps < len(self._sums)
        np.add.at(self._sums, steps[inside], states[inside])
        np.add.at(self._counts, steps[inside], 1)
        self._reached += self._block_s
