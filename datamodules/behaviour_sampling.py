"""Which clips of the training recordings make each batch."""

from collections.abc import Sequence

import numpy as np
import torch

from datamodules.behaviour_batches import Clip, Track
from dyadscope.errors import require
from dyadscope.spans import lengths, runs

# Lengths within this ratio count as alike when whole recordings are batched.
_BUCKET_RATIO = 1.3
_STATISTICS_STEPS = 50_000
_EPOCH_BATCHES = 75
_BATCHES_BY_EVENTS, _FEWEST_BATCHES = 3.5, 20
_SMALL_STUDY_STEPS = 80_000
_EVENT_SHARE = 0.25
_DROPPED_SHARE = 0.2  # of crops, for each block
_FEWEST_UNCLEAR = 3  # stretches of "can't tell", to learn from


class TrainingSet:
    """The training recordings with their labels in steps."""

    def __init__(self, tracks: Sequence[Track]) -> None:
        self.tracks = [track for track in tracks if track.coded.any()]
        require(self.tracks, "No step of the training recordings is coded. Check their `ignore` spans.")
        self.channels = self.tracks[0].features.channels
        self.bout_steps = np.concatenate([lengths(track.spans) for track in self.tracks])
        self.coded_steps = [np.flatnonzero(track.coded.any(axis=1)).astype(np.int32) for track in self.tracks]

    @property
    def default_crop_steps(self) -> int:
        """The power of two that holds four long bouts."""
        return int(np.clip(2 ** np.ceil(np.log2(4 * np.percentile(self.bout_steps, 95))), 128, 2048))

    @property
    def default_epoch_batches(self) -> int:
        """Training grows with the square root of the coded time, or of the events for chosen streams."""
        by_time = _EPOCH_BATCHES * max(sum(map(len, self.coded_steps)) / _SMALL_STUDY_STEPS, 1) ** 0.5
        by_events = _BATCHES_BY_EVENTS * len(self.bout_steps) ** 0.5
        return round(min(by_time, max(by_events, _FEWEST_BATCHES)) if self.has_streams else by_time)

    @property
    def has_streams(self) -> bool:
        return bool(self.tracks[0].features.inputs.streams)

    @property
    def default_jitter(self) -> float:
        """Noise guards against too few events, and only blurs where there are plenty."""
        if self.has_streams:
            return float(np.clip(6 * self.tracks[0].coded.shape[1] / len(self.bout_steps), 0.03, 0.5))
        return min(0.15, 0.3 * (self.channels / len(self.bout_steps)) ** 0.5)

    @property
    def has_unclear_time(self) -> bool:
        return sum(len(runs(track.unclear.max(axis=1))) for track in self.tracks) >= _FEWEST_UNCLEAR

    def statistics(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each channel's mean and standard deviation over a sample of coded steps."""
        share = min(1, _STATISTICS_STEPS / sum(map(len, self.coded_steps)))
        count, total, squares = 0, torch.zeros(self.channels).double(), torch.zeros(self.channels).double()
        for track, coded in zip(self.tracks, self.coded_steps, strict=True):
            values = torch.from_numpy(track.features.read()[coded[:: round(1 / share)]]).double()
            count += len(values)
            total += values.sum(0)
            squares += values.square().sum(0)
        mean = total / count
        return mean.float(), (squares / count - mean**2).clamp(min=0).sqrt().float()

    def whole_recordings(
        self, batch_size: int, most: int | None, rng: np.random.Generator
    ) -> list[list[Clip]]:
        """Each recording once, beside others of about its length, in at most `most` batches."""
        clips = [Clip(index, 0, track.features.steps) for index, track in enumerate(self.tracks)]
        clips.sort(key=lambda clip: clip.steps * rng.uniform(1, _BUCKET_RATIO))
        batches = [clips[first : first + batch_size] for first in range(0, len(clips), batch_size)]
        return [batches[index] for index in rng.permutation(len(batches))[:most]]

    def crops(
        self, batch_size: int, batches: int, size: int, reverse: float, rng: np.random.Generator
    ) -> list[list[Clip]]:
        """Crops around coded steps. Some aim at each behaviour alike, so that rare ones are seen."""
        tracks, count = self.tracks, batches * batch_size
        coded = np.array([len(steps) for steps in self.coded_steps])
        owners = rng.choice(len(tracks), count, p=coded / coded.sum())
        centres = np.array(
            [self.coded_steps[i][step] for i, step in zip(owners, rng.integers(coded[owners]), strict=True)]
        )

        columns = np.concatenate([track.columns for track in tracks])
        chance = 1 / np.bincount(columns)[columns]
        aimed = np.flatnonzero(rng.random(count) < _EVENT_SHARE)
        events = rng.choice(len(columns), len(aimed), p=chance / chance.sum())
        owners[aimed] = np.repeat(np.arange(len(tracks)), [len(track.columns) for track in tracks])[events]
        middles = np.concatenate([track.spans for track in tracks])[events].mean(axis=1)
        centres[aimed] = middles + rng.uniform(-0.4, 0.4, len(aimed)) * size

        last_starts = np.array([max(track.features.steps - size, 0) for track in tracks])[owners]
        starts = (centres - size // 2).clip(0, last_starts)
        backwards = rng.random(count) < reverse
        rows = zip(owners.tolist(), starts.tolist(), backwards.tolist(), strict=True)
        clips = [Clip(owner, start, size, flag, self._dropped(rng)) for owner, start, flag in rows]
        return [clips[first : first + batch_size] for first in range(0, count, batch_size)]

    def _dropped(self, rng: np.random.Generator) -> tuple[str, ...]:
        """Blocks to leave out of a crop, so that the model can do without them. Each behaviour keeps one."""
        inputs, dropped = self.tracks[0].features.inputs, set[str]()
        names = sorted({stream.name for stream in inputs.streams})
        for name in rng.permutation(names).tolist() if len(names) > 1 else ():
            left = {*names} - dropped - {name}
            if rng.random() < _DROPPED_SHARE and all(left.intersection(own) for own in inputs.needs.values()):
                dropped.add(name)
        return tuple(dropped)
