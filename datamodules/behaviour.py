"""Serves a behaviour study's cached features."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from datamodules.behaviour_batches import Batch, Clip, Track, build_batch
from datamodules.sharing import scoring_loader, training_loader
from dyadscope.behaviour.study import Recording
from dyadscope.errors import require
from dyadscope.spans import lengths

# Values in a scoring batch, unless one recording alone has more.
_SCORING_VALUES = 2**22
# Lengths within this ratio count as alike when whole recordings are batched.
_BUCKET_RATIO = 1.3
_STATISTICS_STEPS = 50_000
_EPOCH_BATCHES = 75
_SMALL_STUDY_STEPS = 80_000
_EVENT_SHARE = 0.25


class BehaviourData(LightningDataModule):
    """Random crops or whole recordings for training, and whole recordings in order of length for scoring.

    Args:
        batch_size: Crops or recordings in a batch, over all processes together.
        crop: Train on random crops. Otherwise an epoch is one pass over the whole recordings.
        crop_steps: The length of a crop. Null follows from the study's bout lengths.
        epoch_batches: Batches of crops in an epoch. Null follows from the study's size.
        reverse: The share of crops that run back in time, for a network that can be told so.
        workers: Loader processes beside each training process.
    """

    def __init__(
        self,
        sides: Mapping[str, Sequence[Recording]],
        behaviours: Sequence[str],
        seed: int = 0,
        *,
        batch_size: int = 8,
        crop: bool = True,
        crop_steps: int | None = None,
        epoch_batches: int | None = None,
        reverse: float = 0.4,
        workers: int = 0,
    ) -> None:
        super().__init__()
        for name, value in (
            ("batch_size", batch_size),
            ("crop_steps", crop_steps),
            ("epoch_batches", epoch_batches),
        ):
            require(value is None or value > 0, f"--data.{name} is {value}. Give a number above 0.")
        self.sides, self.behaviours, self.seed = sides, list(behaviours), seed
        self.batch_size, self.crop, self.reverse, self.workers = batch_size, crop, reverse, workers
        self.tracks = {
            side: [Track.of(item, self.behaviours) for item in items] for side, items in sides.items()
        }
        self.tracks["train"] = [track for track in self.tracks["train"] if track.coded.any()]
        require(
            self.tracks["train"], "No step of the training recordings is coded. Check their `ignore` spans."
        )
        self.channels = self.tracks["train"][0].features.channels
        self.bout_steps = np.concatenate([lengths(track.spans) for track in self.tracks["train"]])
        self.coded_steps = [
            np.flatnonzero(track.coded.any(axis=1)).astype(np.int32) for track in self.tracks["train"]
        ]
        # A crop holds several long bouts, and training grows with the square root of the coded time.
        longest, coded = np.percentile(self.bout_steps, 95), sum(map(len, self.coded_steps))
        self.crop_steps = crop_steps or int(np.clip(2 ** np.ceil(np.log2(4 * longest)), 128, 2048))
        self.epoch_batches = epoch_batches or round(
            _EPOCH_BATCHES * max(coded / _SMALL_STUDY_STEPS, 1) ** 0.5
        )

    def statistics(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each channel's mean and standard deviation over a sample of coded training steps."""
        share = min(1, _STATISTICS_STEPS / sum(map(len, self.coded_steps)))
        count, total, squares = 0, torch.zeros(self.channels).double(), torch.zeros(self.channels).double()
        for track, coded in zip(self.tracks["train"], self.coded_steps, strict=True):
            steps = coded[:: round(1 / share)]
            values = torch.from_numpy(track.features.read()[steps]).double()
            count, total, squares = (
                count + len(values),
                total + values.sum(0),
                squares + values.square().sum(0),
            )
        mean = total / count
        return mean.float(), (squares / count - mean**2).clamp(min=0).sqrt().float()

    def train_dataloader(self) -> DataLoader[Batch]:
        build = partial(build_batch, self.tracks["train"], len(self.behaviours))
        return training_loader(self._crops if self.crop else self._buckets, build, self.seed, self.workers)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self.scoring_dataloader("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self.scoring_dataloader("test")

    def scoring_dataloader(self, side: str) -> DataLoader[Batch]:
        batches: list[list[Clip]] = [[]]
        for clip in sorted(self._whole(side), key=lambda clip: clip.steps):
            values = (len(batches[-1]) + 1) * clip.steps * max(self.channels, 256)
            if batches[-1] and (len(batches[-1]) == self.batch_size or values > _SCORING_VALUES):
                batches.append([])
            batches[-1].append(clip)
        # Longest first, so that each batch fits in the memory that the last one freed.
        return scoring_loader(
            batches[::-1], partial(build_batch, self.tracks[side], len(self.behaviours)), self.workers
        )

    def _whole(self, side: str) -> list[Clip]:
        return [Clip(index, 0, track.features.steps) for index, track in enumerate(self.tracks[side])]

    def _buckets(self, rng: np.random.Generator, epoch: int) -> list[list[Clip]]:
        """Each recording once, beside others of about its length."""
        clips = sorted(self._whole("train"), key=lambda clip: clip.steps * rng.uniform(1, _BUCKET_RATIO))
        batches = [clips[first : first + self.batch_size] for first in range(0, len(clips), self.batch_size)]
        return [batches[index] for index in rng.permutation(len(batches))]

    def _crops(self, rng: np.random.Generator, epoch: int) -> list[list[Clip]]:
        """Crops around coded steps. Some aim at each behaviour alike, so that rare ones are seen."""
        tracks, size, count = self.tracks["train"], self.crop_steps, self.epoch_batches * self.batch_size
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
        backwards = rng.random(count) < self.reverse
        rows = zip(owners.tolist(), starts.tolist(), backwards.tolist(), strict=True)
        clips = [Clip(owner, start, size, flag) for owner, start, flag in rows]
        return [clips[first : first + self.batch_size] for first in range(0, count, self.batch_size)]
