"""A sequence as the numbers that a model reads. An encoding is fitted on training people alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.gaze.preprocessing.sequence import LOST, NO_FACE, GazeSequence
from dyadscope.gaze.samples import MAX_REGIONS
from dyadscope.io.spelling import label_key

Input = Literal["regions", "face", "movement"]

MOST_PAIRED = 12  # regions between which models count moves; with more, the counts are mostly noise

_NEEDS = {
    "regions": "a region column, or a scene video or landmarks",
    "face": "a scene video or landmarks",
    "movement": "x and y",
}
_UNSEEN = -3  # a region that no training person looked at
_KNEE = 5  # times a channel's median size: values are squeezed above it
_CLIP = 6  # standard deviations


class Encoded(NamedTuple):
    values: np.ndarray  # (steps, channels) float32
    usable: np.ndarray  # (steps,) whether the step says where the participant looked


def choose_inputs(sequences: Mapping[str, GazeSequence], wanted: Sequence[Input] | None) -> list[Input]:
    """Choose a model's inputs: by default regions where everyone has them, and otherwise movement."""
    if not wanted:
        without = [name for name, sequence in sequences.items() if sequence.regions is None]
        pointless = [name for name, sequence in sequences.items() if sequence.movement is None]
        if without and pointless:
            raise InputError(
                f"{without[0]} has only x and y, and {pointless[0]} has only regions. "
                "Give every participant the same kind of gaze."
            )
        return ["movement" if without else "regions"]
    for name, sequence in sequences.items():
        for kind in wanted:
            require(getattr(sequence, kind) is not None, f"{name}: the input {kind!r} needs {_NEEDS[kind]}.")
    return list(dict.fromkeys(wanted))


@dataclass(frozen=True)
class Encoding:
    """How a gaze sequence becomes a model's input channels.

    Regions are one-hot, with a channel each for lost gaze and for no face.
    Measured channels pass through asinh(value / scale), which keeps both tremor and saccades in
    view whatever the unit, and are then standardised. What was not measured becomes 0.
    """

    inputs: list[Input]
    lost_as: str | None  # the region that takes in lost gaze and missing faces, as in the paper
    regions: list[str]
    scale: list[float]
    mean: list[float]
    deviation: list[float]

    def __post_init__(self) -> None:
        """It may have been read from someone else's run."""
        scale, mean, deviation = np.array([self.scale, self.mean, self.deviation], dtype=float)
        finite = np.isfinite([scale, mean, deviation]).all() and (scale > 0).all() and (deviation > 0).all()
        if not finite or len(self.regions) > MAX_REGIONS + 1:
            raise ValueError("the encoding cannot be right")

    @classmethod
    def fit(cls, sequences: Sequence[GazeSequence], inputs: list[Input], lost_as: str | None = None) -> Self:
        names = {name for sequence in sequences for name in sequence.region_names}
        lost_as = lost_as and label_key(lost_as)
        regions = sorted(names | {lost_as} if lost_as else names) if "regions" in inputs else []
        scale, mean, deviation = [], [], []
        for channel in np.concatenate([_measured(sequence, inputs) for sequence in sequences]).T:
            values = channel[~np.isnan(channel)].astype(float)
            sizes = np.abs(values)
            sizes = sizes[sizes > 1e-6 * sizes.max(initial=0)]
            scale.append(_KNEE * float(np.median(sizes)) if len(sizes) else 1.0)
            squeezed = np.arcsinh(values / scale[-1]) if len(values) else np.zeros(1)
            mean.append(float(squeezed.mean()))
            deviation.append(max(float(squeezed.std()), 0.01))
        return cls(inputs, lost_as, regions, scale, mean, deviation)

    @property
    def region_channels(self) -> int:
        """The first channels, which are one-hot."""
        return len(self.regions) + (0 if self.lost_as else 2) if "regions" in self.inputs else 0

    @property
    def channels(self) -> int:
        return self.region_channels + len(self.scale) + bool(self.scale)

    def apply(self, sequence: GazeSequence) -> Encoded:
        parts, usable = [], usable_steps(sequence, self.inputs)
        if "regions" in self.inputs:
            regions = sequence.regions_among(self.regions, _UNSEEN)
            if self.lost_as:
                regions[np.isin(regions, (LOST, NO_FACE))] = self.regions.index(self.lost_as)
            codes = [*range(len(self.regions)), LOST, NO_FACE][: self.region_channels]
            parts.append(regions[:, None] == codes)
        if self.scale:
            standard = (
                np.arcsinh(_measured(sequence, self.inputs) / self.scale) - self.mean
            ) / self.deviation
            parts += [np.nan_to_num(standard).clip(-_CLIP, _CLIP), 2 * sequence.lost[:, None]]
        return Encoded(np.hstack(parts).astype(np.float32), usable | bool(self.lost_as))


def usable_steps(sequence: GazeSequence, inputs: Sequence[Input]) -> np.ndarray:
    if "movement" in inputs or sequence.regions is None:
        return sequence.lost <= 0.5
    return sequence.regions >= 0


def _measured(sequence: GazeSequence, inputs: Sequence[Input]) -> np.ndarray:
    parts = [getattr(sequence, kind) for kind in inputs if kind != "regions"]
    return np.hstack([np.empty((len(sequence), 0), np.float32), *parts])
