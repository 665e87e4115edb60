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


class BehaviourData(LightningDataModule):
    """Random crops or whole recordings for training, and whole recordings in order of length for scoring.

    Args:
        batch_size: Crops or recordings in a batch, over all processes together.
        crop: Train on random crops. Otherwise an epoch is one pass over the whole recordings.
        crop_steps: The length of a crop. Null follows from the study's bout lengths.
        epoch_batches: Batches of crops in an epoch. Null follows from the study's size.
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
        self.batch_size, self.crop, self.workers = batch_size, crop, workers
        self.tracks = {
            side: [Track.of(item, self.behaviours) for item in items] for side, items in sides.items()
        }
        self.tracks["train"] = [track for track in self.tracks["train"] if track.coded.any()]
        require(
            self.tracks["train"], "No step of the training recordings is coded. Check their `ignore` spans."
        )
        self.channels = self.tracks["train"][0].features.channels
        self.bout_steps = np.concatenate([lengths(track.spans) for track in self.tracks["train"]])
        self.crop_steps = crop_steps or 256
        self.epoch_batches = epoch_batches or 100

    def statistics(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each channel's mean and standard deviation over a sample of coded training steps."""
        tracks = self.tracks["train"]
        share = min(1, _STATISTICS_STEPS / sum(track.coded.sum() for track in tracks))
        count, total, squares = 0, torch.zeros(self.channels).double(), torch.zeros(self.channels).double()
        for track in tracks:
            steps = np.flatnonzero(track.coded)[:: round(1 / share)]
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
        return scoring_loader(
            batches, partial(build_batch, self.tracks[side], len(self.behaviours)), self.workers
        )

    def _whole(self, side: str) -> list[Clip]:
        return [Clip(index, 0, track.features.steps) for index, track in enumerate(self.tracks[side])]

    def _buckets(self, rng: np.random.Generator, epoch: int) -> list[list[Clip]]:
        """Each recording once, beside others of about its length."""
        clips = sorted(self._whole("train"), key=lambda clip: clip.steps * rng.uniform(1, _BUCKET_RATIO))
        batches = [clips[first : first + self.batch_size] for first in range(0, len(clips), self.batch_size)]
        return [batches[index] for index in rng.permutation(len(batches))]

    def _crops(self, rng: np.random.Generator, epoch: int) -> list[list[Clip]]:
        """Crops around coded steps, each step as likely as any other."""
        tracks, size = self.tracks["train"], self.crop_steps
        coded = np.array([track.coded.sum() for track in tracks])
        clips = []
        for index in rng.choice(
            len(tracks), self.epoch_batches * self.batch_size, p=coded / coded.sum()
        ).tolist():
            track = tracks[index]
            start = int(rng.choice(np.flatnonzero(track.coded))) - size // 2
            clips.append(Clip(index, max(min(start, track.features.steps - size), 0), size))
        return [clips[first : first + self.batch_size] for first in range(0, len(clips), self.batch_size)]
