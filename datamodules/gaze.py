"""Windows of gaze for one split."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from datamodules.sharing import scoring_loader, training_loader
from dyadscope.errors import require
from dyadscope.gaze.encoding import Encoding, Input, choose_inputs
from dyadscope.gaze.sequence import RATE_HZ, GazeSequence
from dyadscope.gaze.windows import WIDEST, Windows
from dyadscope.splits import Split

_Drawn = tuple[int, np.ndarray, np.ndarray]  # a window's number, and each measured channel's gain and offset

_OVERLAP = 5  # windows that cover each step: of a validation recording, and at least of a tested one
_VOTES = 600  # for a typical recording. Neighbouring windows are so alike that more add only time.


class Labelled(NamedTuple):
    windows: Tensor  # (batch, steps, channels)
    lengths: Tensor  # (batch,) real steps; the rest is padding
    labels: Tensor  # (batch,) 1 for the case group
    weights: Tensor  # (batch,) which even out the groups


class Scored(NamedTuple):
    windows: Tensor
    lengths: Tensor
    first: int  # the number of the first window; the others follow it


class GazeDataModule(LightningDataModule):
    def __init__(
        self,
        sequences: Mapping[str, GazeSequence],
        labels: Mapping[str, bool],
        split: Split,
        seed: int,
        subjects: Mapping[str, str] | None = None,
        *,
        window_s: float = 10,
        inputs: list[Input] | None = None,
        lost_as: str | None = None,
        batch_size: int = 64,
        epoch_windows: int = 6400,
        jitter: float = 0.4,
        dropout: float = 0.2,
        vote_stride: int | None = None,
        vote_batch_size: int = 512,
    ) -> None:
        """Windows of gaze.

        Args:
            window_s: The length of a window. The paper uses 3, 10 and 50.
            inputs: Any of regions, face and movement. By default regions where there are any, else movement.
            lost_as: A region to count lost gaze as. By default it is kept apart.
            batch_size: Windows in a training step, over all devices.
            epoch_windows: Windows in an epoch, drawn equally from each child.
            jitter: The spread of a random gain and offset on each measured channel of a training window.
            dropout: The share of measured channels hidden from a training window. Regions never are.
            vote_stride: Steps between the windows that vote. Null takes 1, or more in long recordings.
            vote_batch_size: Windows scored at once.
        """
        super().__init__()
        require(2 <= window_s * RATE_HZ <= WIDEST, "Give --data.window_s from 0.4 to 3600 seconds.")
        self.width = round(window_s * RATE_HZ)
        if vote_stride is None:
            typical = int(np.median([len(sequence) for sequence in sequences.values()]))
            vote_stride = max(1, min(typical // _VOTES, self.width // _OVERLAP))
        sizes = batch_size, epoch_windows, vote_stride, vote_batch_size
        require(min(sizes) >= 1, "Sizes and strides under --data start from 1.")
        require(
            jitter >= 0 and 0 <= dropout < 1,
            "Give --data.jitter from 0, and --data.dropout from 0 to under 1.",
        )
        self.jitter, self.dropout, self.subjects = jitter, dropout, subjects
        self.sequences, self.labels, self.split, self.seed = sequences, labels, split, seed
        self.batch_size, self.steps = batch_size, max(1, epoch_windows // batch_size)
        self.vote_stride, self.vote_batch_size = vote_stride, vote_batch_size
        training = [sequences[person] for person in split.train]
        self.encoding = Encoding.fit(training, choose_inputs(sequences, inputs), lost_as)

    @cached_property
    def train(self) -> Windows:
        return self._windows(self.split.train, 1)

    @cached_property
    def val(self) -> Windows:
        return self._windows(self.split.val, max(self.vote_stride, self.width // _OVERLAP))

    @cached_property
    def test(self) -> Windows:
        return self._windows(self.split.test, self.vote_stride)

    @cached_property
    def train_labels(self) -> np.ndarray:
        return np.array([self.labels[person] for person in self.split.train])

    def train_dataloader(self) -> DataLoader[Labelled]:
        def draw(rng: np.random.Generator, epoch: int) -> list[list[_Drawn]]:
            # The noise is drawn with the windows, so that it does not depend on the number of devices.
            count, size = self.steps * self.batch_size, self.batch_size
            shape = count, self.encoding.channels - self.encoding.region_channels
            gains = (
                rng.lognormal(0, self.jitter, shape)
                * (rng.random(shape) >= self.dropout)
                / (1 - self.dropout)
            )
            drawn = list(
                zip(self.train.draw(rng, count), gains, rng.normal(0, self.jitter, shape), strict=True)
            )
            return [drawn[start : start + size] for start in range(0, count, size)]

        return training_loader(draw, self._labelled, self.seed)

    def val_dataloader(self) -> DataLoader[Scored]:
        return self._scoring_loader(self.val)

    def test_dataloader(self) -> DataLoader[Scored]:
        return self._scoring_loader(self.test)

    def _windows(self, people: Sequence[str], stride: int) -> Windows:
        return Windows(
            {name: self.encoding.apply(self.sequences[name]) for name in people},
            self.width,
            stride,
            self.subjects,
        )

    def _labelled(self, drawn: Sequence[_Drawn], counts: bool) -> Labelled:
        chosen, gains, offsets = map(np.array, zip(*drawn, strict=True))
        values, lengths = self.train.take(chosen)
        measured = values[..., self.encoding.region_channels :]
        measured *= gains[:, None]
        measured += offsets[:, None]
        labels = self.train_labels[self.train.owner[chosen]]
        cases = np.average(self.train_labels, weights=self.train.shares)
        weights = counts * 0.5 / np.where(labels, cases, 1 - cases)
        arrays = values, lengths, labels.astype(np.float32), weights.astype(np.float32)
        return Labelled(*map(torch.from_numpy, arrays))

    def _scoring_loader(self, windows: Windows) -> DataLoader[Scored]:
        def build(batch: np.ndarray) -> Scored:
            values, lengths = windows.take(batch)
            return Scored(torch.from_numpy(values), torch.from_numpy(lengths), int(batch[0]))

        return scoring_loader(windows.batches(self.vote_batch_size), build)
