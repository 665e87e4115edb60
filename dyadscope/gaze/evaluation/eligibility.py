"""Whether a run may judge a new recording: one unlike any that it learnt from gets a reason, not a number."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self, get_args

import numpy as np

from dyadscope.gaze.preprocessing.encoding import Input, usable_steps
from dyadscope.gaze.preprocessing.movement import typical_shift
from dyadscope.gaze.preprocessing.sequence import RATE_HZ, GazeSequence

_LEAST_SECONDS = 10.0
_UNKNOWN_REGIONS = 0.1  # of the usable time
_SIZE_MARGIN = 3  # times the study's own range
_RATE_MARGIN = 1.15  # times the nearest of the study's rates


@dataclass(frozen=True)
class Eligibility:
    inputs: list[Input]
    least_seconds: float  # of usable gaze
    least_share: float
    regions: list[str]
    sizes: list[float]  # the least and the greatest typical movement, where movement is an input
    rates: list[float] = field(default_factory=list)  # the study's sampling rates, likewise

    def __post_init__(self) -> None:
        """It may have been read from someone else's run."""
        least, greatest = self.sizes
        limits = self.least_seconds, self.least_share, least, greatest, *self.rates
        if not (
            self.inputs
            and set(self.inputs) <= set(get_args(Input))
            and all(0 <= limit < np.inf for limit in limits)
            and isinstance(self.regions, list)
            and all(isinstance(region, str) for region in self.regions)
        ):
            raise ValueError("who may be judged cannot be right")

    @classmethod
    def of_study(cls, sequences: Sequence[GazeSequence], inputs: list[Input]) -> Self:
        usable = [usable_steps(sequence, inputs) for sequence in sequences]
        typical = float(np.median([steps.sum() for steps in usable])) / RATE_HZ
        share = min(0.5, *(float(steps.mean()) for steps in usable))
        regions = sorted({name for sequence in sequences for name in sequence.region_names})
        sizes = [_movement_size(sequence) for sequence in sequences] if "movement" in inputs else [0.0]
        known = [one.equipment.rate_hz for one in sequences if one.equipment.rate_hz > 0]
        rates = sorted({round(rate, 1) for rate in known}) if "movement" in inputs else []
        return cls(inputs, min(_LEAST_SECONDS, typical / 2), share, regions, [min(sizes), max(sizes)], rates)

    def objection(self, sequence: GazeSequence) -> str | None:
        usable = usable_steps(sequence, self.inputs)
        if (seconds := usable.sum() / RATE_HZ) < self.least_seconds:
            return f"too little usable gaze: {seconds:g} s, and {self.least_seconds:g} s are needed"
        if usable.mean() < self.least_share or not seconds:
            return (
                f"too little usable gaze: {usable.mean():.0%} of the recording, "
                "which is less than anyone had in the study"
            )
        if "regions" in self.inputs:
            unknown = sequence.regions_among(self.regions, len(self.regions)) == len(self.regions)
            if unknown.sum() > _UNKNOWN_REGIONS * usable.sum():
                names = ", ".join(name for name in sequence.region_names if name not in self.regions)
                return f"the study had no such regions: {names}"
        rate = sequence.equipment.rate_hz
        if self.rates and all(max(rate, own) > _RATE_MARGIN * min(rate, own) for own in self.rates):
            nearest = min(self.rates, key=lambda own: abs(own - rate))
            return f"the sampling rate is {rate:.0f} Hz, and the nearest in the study was {nearest:.0f} Hz"
        if "movement" in self.inputs:
            size, (least, greatest) = _movement_size(sequence), self.sizes
            if not least / _SIZE_MARGIN <= size <= greatest * _SIZE_MARGIN:
                return (
                    f"the gaze moves {size:.3g} units in a step, and the study's moved {least:.3g} to "
                    f"{greatest:.3g}: check that x and y are in the same units"
                )
        return None


def _movement_size(sequence: GazeSequence) -> float:
    assert sequence.movement is not None
    return typical_shift(sequence.movement)
