"""The DataModule of a gaze study."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from datamodules.distributed import evaluation_loader, shared_seed, training_loader
from dyadscope.errors import log_notices, require, suggest
from dyadscope.gaze.evaluation.quality import quality_notices
from dyadscope.gaze.evaluation.splitting import TEST_SHARE, VAL_SHARE, numbered_split
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.prediction_inputs import load_prediction_inputs
from dyadscope.gaze.preprocessing.encoding import Encoding, Input, choose_inputs
from dyadscope.gaze.preprocessing.sequence import RATE_HZ
from dyadscope.gaze.preprocessing.windows import WIDEST, Windows
from dyadscope.gaze.study import Case, GazeStudy, Participant
from dyadscope.io.study_settings import Settings
from dyadscope.splits import Split

log = logging.getLogger("dyadscope")

_Drawn = tuple[int, np.ndarray, np.ndarray]  # a window's number, and each measured channel's gain and offset

_WINDOW_S = 10
_OVERLAP = 5  # windows that cover each step: of a validation recording, and at least of a tested one
_VOTES = 600  # for a typical recording. Neighbouring windows are so alike that more add only time.


class TrainingBatch(NamedTuple):
    windows: Tensor  # (batch, steps, channels)
    lengths: Tensor  # (batch,) real steps; the rest is padding
    labels: Tensor  # (batch,) 1 for the case group
    weights: Tensor  # (batch,) which balance the groups


class EvaluationBatch(NamedTuple):
    windows: Tensor
    lengths: Tensor
    first: int  # the number of the first window; the others follow it


class PredictionBatch(NamedTuple):
    windows: Tensor  # all of one participant's
    lengths: Tensor
    participant: str


class GazeData(LightningDataModule):
    """Loads a gaze study, splits one comparison by person, and cuts the gaze into windows.

    Prediction covers every participant, and needs no groups.

    Args:
        study: The study's folder.
        cache: Where the faces found in videos are kept. By default in the study.
        case: The group to compare with the controls. By default the study's first.
        split: Which of the random balanced splits to use, from 0. A study's own split replaces them.
        val_share: The share of training people who validate.
        test_share: The share of the smaller group that is tested.
        split_seed: Draws the splits. Other seeds have no effect on them.
        window_s: The length of a window. The paper uses 3, 10 and 50.
        inputs: Any of regions, face and movement. By default regions where there are any, else movement.
        lost_as: A region to count lost gaze as. By default it is kept apart.
        batch_size: Windows in a training step, over all devices.
        epoch_windows: Windows in an epoch, drawn equally from each child.
        jitter: The spread of a random gain and offset on each measured channel of a training window.
        dropout: The share of measured channels hidden from a training window. Regions never are.
        vote_stride: Steps between the windows that vote. By default 1, or more in long recordings.
        vote_batch_size: Windows scored at once.
    """

    split: Split  # once set up
    encoding: Encoding

    def __init__(
        self,
        study: str | PathLike[str],
        cache: str | PathLike[str] | None = None,
        case: str | None = None,
        split: int = 0,
        val_share: float = VAL_SHARE,
        test_share: float = TEST_SHARE,
        split_seed: int = 0,
        *,
        window_s: float = _WINDOW_S,
        inputs: list[Input] | None = None,
        lost_as: str | None = None,
        batch_size: int = 64,
        epoch_windows: int = 6400,
        jitter: float = 0.4,
        dropout: float = 0.2,
        vote_stride: int | None = None,
        vote_batch_size: int = 512,
    ) -> None:
        super().__init__()
        require(2 <= window_s * RATE_HZ <= WIDEST, "Give data.window_s from 0.4 to 3600 seconds.")
        sizes = batch_size, epoch_windows, 1 if vote_stride is None else vote_stride, vote_batch_size
        require(min(sizes) >= 1, "Sizes and strides under data start from 1.")
        require(
            jitter >= 0 and 0 <= dropout < 1, "Give data.jitter from 0, and data.dropout from 0 to under 1."
        )
        self.root, self.cache = Path(study), Path(cache) if cache else None
        self.case_name, self.split_number, self.split_seed = case, split, split_seed
        self.val_share, self.test_share = val_share, test_share
        self.width, self.inputs, self.lost_as = round(window_s * RATE_HZ), inputs, lost_as
        self._own_width = self.width
        self.batch_size, self.epoch_batches = batch_size, max(1, epoch_windows // batch_size)
        self.jitter, self.dropout = jitter, dropout
        self.vote_stride, self.vote_batch_size = vote_stride or 0, vote_batch_size
        self.split_is_given = False  # if so, its maker keeps the model's training people out of the test
        self.seed: int | None = None  # of the training batches; by default the global one
        self.labels: Mapping[str, bool] = {}  # whether each recording is a case, once set up
        self.to_predict: dict[str, Participant] = {}
        self._windows: dict[str, Windows] = {}

    @classmethod
    def of_split(
        cls, study: GazeStudy, case: Case, labels: Mapping[str, bool], split: Split, seed: int, **options: Any
    ) -> Self:
        """For a study that is already loaded and split, as in one fold of a cross-validation."""
        data = cls(study.root, **options)
        data.seed, data.split_is_given = seed, True
        data._set_split(study, case, labels, split)
        return data

    def prepare_data(self) -> None:
        """Fill the cache of faces and regions, in one process."""
        self.setup((self.trainer and self.trainer.state.fn) or "fit")

    def setup(self, stage: str) -> None:
        if stage == "predict" and not self.to_predict:
            people = load_prediction_inputs([self.root], Settings(str(self.root), {}), self.cache)
            self.to_predict = {person.name: person for person in people}
        elif stage != "predict" and not self.labels:
            study = load_study(self.root, self.cache)
            study = study.usable_for(choose_inputs(study.sequences, self.inputs))
            log_notices([*study.notices, *quality_notices(study)])
            case = self._case_in(study)
            shares, numbers = (self.test_share, self.val_share), (self.split_seed, self.split_number)
            self._set_split(study, case, *numbered_split(study, case, *shares, *numbers))

    def use_encoding(self, encoding: Encoding, width: int, vote_stride: int) -> None:
        """Cut and scale the windows as a trained model expects them."""
        require(
            self._own_width in (width, _WINDOW_S * RATE_HZ),
            f"data.window_s would have no effect, as the model reads {width / RATE_HZ:g} s. Leave it out.",
        )
        people = [*self.to_predict.values(), *(self.study.participants.values() if self.labels else ())]
        choose_inputs({person.name: person.sequence for person in people}, encoding.inputs)
        self.encoding, self.width, self.vote_stride, self._windows = encoding, width, vote_stride, {}

    def limit_test(self, names: Sequence[str]) -> None:
        self.split = replace(self.split, test=tuple(names))
        self._windows.pop("test", None)

    def windows(self, subset: str) -> Windows:
        """The windows of `train`, `val` or `test`."""
        if subset not in self._windows:
            strides = {
                "train": 1,
                "val": max(self.vote_stride, self.width // _OVERLAP),
                "test": self.vote_stride,
            }
            people = self.study.participants
            encoded = {
                name: self.encoding.apply(people[name].sequence) for name in getattr(self.split, subset)
            }
            self._windows[subset] = Windows(encoded, self.width, strides[subset], self.study.subjects())
        return self._windows[subset]

    @property
    def train_labels(self) -> np.ndarray:
        return np.array([self.labels[person] for person in self.split.train])

    def train_dataloader(self) -> DataLoader[TrainingBatch]:
        return training_loader(
            self._draw, self._training_batch, shared_seed(self) if self.seed is None else self.seed
        )

    def val_dataloader(self) -> DataLoader[EvaluationBatch]:
        return self._evaluation_loader(self.windows("val"))

    def test_dataloader(self) -> DataLoader[EvaluationBatch]:
        return self._evaluation_loader(self.windows("test"))

    def predict_dataloader(self) -> DataLoader[PredictionBatch]:
        def build(name: str) -> PredictionBatch:
            encoded = self.encoding.apply(self.to_predict[name].sequence)
            windows = Windows({name: encoded}, self.width, self.vote_stride)
            values, lengths = windows.take(np.arange(len(windows)))
            return PredictionBatch(torch.from_numpy(values), torch.from_numpy(lengths), name)

        return evaluation_loader(list(self.to_predict), build, pad=False)

    def _case_in(self, study: GazeStudy) -> Case:
        cases = {case.name: case for case in study.cases}
        name = self.case_name or study.cases[0].name
        require(name in cases, f"{study.root} has no case {name!r}. {suggest(name, cases)}")
        if len(cases) > 1 and not self.case_name:
            log.warning(f"notice: Using the case {name}. Give `case` to choose among {', '.join(cases)}.")
        return cases[name]

    def _set_split(self, study: GazeStudy, case: Case, labels: Mapping[str, bool], split: Split) -> None:
        self.study, self.case, self.labels, self.split = study, case, labels, split
        sequences = study.sequences
        if not self.vote_stride:
            typical = int(np.median([len(sequence) for sequence in sequences.values()]))
            self.vote_stride = max(1, min(typical // _VOTES, self.width // _OVERLAP))
        training = [sequences[person] for person in split.train]
        self.encoding = Encoding.fit(training, choose_inputs(sequences, self.inputs), self.lost_as)
        # A trained model brings its own encoding, and tests only the people that it has not seen.
        self.own_encoding, self.test_people = (self.encoding, self._own_width, self.vote_stride), split.test

    def _draw(self, rng: np.random.Generator) -> list[list[_Drawn]]:
        """An epoch's windows with their noise, which so does not depend on the number of devices."""
        count, size = self.epoch_batches * self.batch_size, self.batch_size
        shape = count, self.encoding.channels - self.encoding.region_channels
        gains = (
            rng.lognormal(0, self.jitter, shape) * (rng.random(shape) >= self.dropout) / (1 - self.dropout)
        )
        drawn = list(
            zip(self.windows("train").draw(rng, count), gains, rng.normal(0, self.jitter, shape), strict=True)
        )
        return [drawn[start : start + size] for start in range(0, count, size)]

    def _training_batch(self, drawn: Sequence[_Drawn], counts: bool) -> TrainingBatch:
        chosen, gains, offsets = map(np.array, zip(*drawn, strict=True))
        train, is_case = self.windows("train"), self.train_labels
        values, lengths = train.take(chosen)
        measured = values[..., self.encoding.region_channels :]
        measured *= gains[:, None]
        measured += offsets[:, None]
        labels, cases = is_case[train.owner[chosen]], np.average(is_case, weights=train.shares)
        weights = counts * 0.5 / np.where(labels, cases, 1 - cases)
        arrays = values, lengths, labels.astype(np.float32), weights.astype(np.float32)
        return TrainingBatch(*map(torch.from_numpy, arrays))

    def _evaluation_loader(self, windows: Windows) -> DataLoader[EvaluationBatch]:
        def build(batch: np.ndarray) -> EvaluationBatch:
            values, lengths = windows.take(batch)
            return EvaluationBatch(torch.from_numpy(values), torch.from_numpy(lengths), int(batch[0]))

        return evaluation_loader(windows.batches(self.vote_batch_size), build)
