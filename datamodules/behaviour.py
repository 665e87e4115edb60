"""The DataModule of a behaviour study."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

from lightning import LightningDataModule
from torch.utils.data import DataLoader

from datamodules.behaviour_batches import Batch, Clip, Track, build_batch
from datamodules.behaviour_sampling import TrainingSet
from datamodules.distributed import evaluation_loader, shared_seed, training_loader
from dyadscope.behaviour.inputs.model_inputs import ModelInputs, View
from dyadscope.behaviour.loading import load_for_training, load_inputs
from dyadscope.behaviour.preparation import at_step, on_model_steps, pool_size, with_study_features
from dyadscope.behaviour.splitting import TEST_SHARE, VAL_SHARE, recordings_of, split_people
from dyadscope.behaviour.study import BehaviourStudy, Recording, coded_behaviours
from dyadscope.errors import log_notices, require
from dyadscope.features.settings import ExtractSettings
from dyadscope.features.signature import Signature
from dyadscope.features.stored import Features
from dyadscope.splits import ROLES

# Values in an evaluation batch, unless one recording alone has more.
_EVALUATION_VALUES = 2**22


class BehaviourData(LightningDataModule):
    """Loads a behaviour study, extracts its features and splits it by person.

    Training batches are random crops or whole recordings. Validation, test and prediction batches are whole
    recordings. Prediction covers every recording, and needs no codes.

    Args:
        study: The study's folder.
        cache: Where features extracted from videos are kept. By default in the study.
        extract: How features are made from videos.
        val_share: The share of training people who validate, where the study names none.
        test_share: The share of people who are tested, where the study names none.
        split_seed: Draws the people of each subset. Other seeds have no effect on the split.
        step_frames: Average the stored steps to about this many frames each. By default, see `extract.step`.
        batch_size: Crops or recordings in a batch, over all processes together.
        crop: Train on random crops. Otherwise an epoch is one pass over the whole recordings.
        crop_steps: The length of a crop. By default, chosen from the bout lengths.
        epoch_batches: Batches in an epoch. By default, chosen from the study's size.
        reverse: The share of crops that run back in time, for the pyramid network.
        workers: Loader processes beside each training process.
    """

    def __init__(
        self,
        study: str | PathLike[str],
        cache: str | PathLike[str] | None = None,
        extract: ExtractSettings | None = None,
        val_share: float = VAL_SHARE,
        test_share: float = TEST_SHARE,
        split_seed: int = 0,
        step_frames: int | None = None,
        *,
        batch_size: int = 8,
        crop: bool = True,
        crop_steps: int | None = None,
        epoch_batches: int | None = None,
        reverse: float = 0.4,
        workers: int = 0,
    ) -> None:
        super().__init__()
        sizes = {"batch_size": batch_size, "crop_steps": crop_steps, "epoch_batches": epoch_batches}
        for name, value in sizes.items():
            require(value is None or value > 0, f"data.{name} is {value}. Give a number above 0.")
        require(crop or not crop_steps, "data.crop_steps would have no effect, as data.crop is false.")
        self.root, self.cache, self.extract = (
            Path(study),
            Path(cache) if cache else None,
            extract or ExtractSettings(),
        )
        self.val_share, self.test_share, self.split_seed = val_share, test_share, split_seed
        self.step_frames, self.batch_size, self.workers = step_frames, batch_size, workers
        self.crop, self.crop_steps, self.epoch_batches, self.reverse = (
            crop,
            crop_steps,
            epoch_batches,
            reverse,
        )
        self.split_is_given = False  # if so, its maker keeps the model's training people out of the test
        self.seed: int | None = None  # of the training batches; by default the global one
        self.subsets: dict[str, list[Recording]] = {}  # "train", "val", "test" and "predict", once set up
        self.recordings: dict[str, Recording] = {}
        self.made_with: Signature | None = None  # how the features were made, if that is known
        self.inputs = ModelInputs([])  # what the model reads of the features; by default, all
        self._views: dict[Features, View] = {}

    @classmethod
    def of_subsets(
        cls,
        study: BehaviourStudy,
        subsets: Mapping[str, Sequence[Recording]],
        behaviours: Sequence[str] | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> Self:
        """For a study that is already loaded and split, as in one fold of a cross-validation."""
        data = cls(study.root, **options)
        data.seed, data.made_with, data.split_is_given = seed, study.made_with, True
        data._set_split(study, subsets, behaviours)
        return data

    def prepare_data(self) -> None:
        """Fill the feature cache, in one process."""
        self.setup((self.trainer and self.trainer.state.fn) or "fit")

    def setup(self, stage: str) -> None:
        if stage == "predict" and "predict" not in self.subsets:
            self._add({"predict": self._with_features(load_inputs(self.root)).recordings})
        elif stage != "predict" and "train" not in self.subsets:
            study = load_for_training(self.root)
            log_notices(study.notices)
            split = split_people(study, self.val_share, self.test_share, self.split_seed)
            study = self._with_features(study, split.train)
            self._set_split(study, {role: recordings_of(study, getattr(split, role), role) for role in ROLES})

    def use_inputs(self, inputs: ModelInputs) -> None:
        """Serve the features as a model reads them."""
        self.inputs, self._views = inputs, {}

    def use_step(self, step_s: float) -> None:
        """Serve steps of a trained model's length, where the streams have rates of their own."""
        self._add({name: [at_step(item, step_s) for item in own] for name, own in self.subsets.items()})

    def view(self, recording: Recording) -> View:
        if recording.stored not in self._views:
            self._views[recording.stored] = self.inputs.view(recording.stored)
        return self._views[recording.stored]

    def draw_on(self, inputs: ModelInputs) -> None:
        """Make the training set from these inputs, with the held-out probes that they may have."""
        train = self.subsets["train"]
        self.training_set = TrainingSet(
            [Track.of(one, self.behaviours, inputs.view(one.stored, one.name)) for one in train]
        )

    @cached_property
    def training_set(self) -> TrainingSet:
        return TrainingSet([Track.of(item, self.behaviours) for item in self.subsets["train"]])

    def train_dataloader(self) -> DataLoader[Batch]:
        train = self.training_set
        if self.crop:
            batches = self.epoch_batches or train.default_epoch_batches
            draw = partial(
                train.crops,
                self.batch_size,
                batches,
                self.crop_steps or train.default_crop_steps,
                self.reverse,
            )
        else:
            draw = partial(train.whole_recordings, self.batch_size, self.epoch_batches)
        build = partial(build_batch, train.tracks, len(self.behaviours))
        return training_loader(
            draw, build, shared_seed(self) if self.seed is None else self.seed, self.workers
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        return self.whole_recordings("val")

    def test_dataloader(self) -> DataLoader[Batch]:
        return self.whole_recordings("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        return self.whole_recordings("predict")

    def whole_recordings(self, subset: str) -> DataLoader[Batch]:
        """A subset's recordings without targets, in batches of similar length."""
        tracks = [Track.of(item, (), self.view(item)) for item in self.subsets[subset]]
        clips = [Clip(index, 0, track.features.steps) for index, track in enumerate(tracks)]
        batches: list[list[Clip]] = [[]]
        for clip in sorted(clips, key=lambda clip: clip.steps):
            values = (len(batches[-1]) + 1) * clip.steps * max(tracks[0].features.channels, 256)
            if batches[-1] and (len(batches[-1]) == self.batch_size or values > _EVALUATION_VALUES):
                batches.append([])
            batches[-1].append(clip)
        # Longest first, so that each batch fits in the memory that the last one freed.
        return evaluation_loader(
            batches[::-1], partial(build_batch, tracks, 0), self.workers, subset != "predict"
        )

    def _with_features(self, study: BehaviourStudy, training: Collection[str] = ()) -> BehaviourStudy:
        """With `training` people, only the coded recordings get features."""
        study = with_study_features(study, self.extract, self.cache, coded_only=bool(training))
        self.made_with = study.made_with
        return on_model_steps(study, pool_size(study, self.step_frames, training))

    def _set_split(
        self,
        study: BehaviourStudy,
        subsets: Mapping[str, Sequence[Recording]],
        behaviours: Sequence[str] | None = None,
    ) -> None:
        self.study, self.behaviours = study, list(behaviours or coded_behaviours(subsets["train"]))
        require(self.behaviours, f"{study.root}: the training recordings hold no event to learn from.")
        self.test_recordings = list(subsets.get("test", ()))  # a model tests those that it has not seen
        self._add(subsets)

    def _add(self, subsets: Mapping[str, Sequence[Recording]]) -> None:
        self.subsets |= {name: list(recordings) for name, recordings in subsets.items()}
        # Prediction loads no codes, so a recording of another subset wins.
        order = sorted(self.subsets, key=lambda name: name != "predict")
        self.recordings = {item.name: item for name in order for item in self.subsets[name]}
