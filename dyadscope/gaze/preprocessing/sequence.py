"""A recording at five steps a second, whatever the tracker's rate."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dyadscope.gaze.preprocessing.equipment import Equipment
from dyadscope.gaze.preprocessing.movement import movement_channels
from dyadscope.gaze.samples import GazeSamples

RATE_HZ = 5
TICKS = 10  # readings within a step, so that trackers of any rate are seen at 50 Hz
LOST, NO_FACE = -1, -2  # in place of a region's index. Neither is a look away.

_GAP = 1.75  # intervals without a sample, past which the time is lost
_SLOWEST_TRACKER_S = 0.05
_ROUNDING_S = 0.001  # of time stamps


@dataclass(frozen=True, eq=False)
class GazeSequence:
    """What a recording offers as input. Channels are NaN where they could not be measured."""

    lost: np.ndarray  # (steps,) the share of each step without a gaze sample
    regions: np.ndarray | None = None  # (steps,) an index into `region_names`, LOST or NO_FACE
    region_names: tuple[str, ...] = ()
    movement: np.ndarray | None = None  # (steps, channels) in the tracker's units
    face: np.ndarray | None = None  # (steps, channels) gaze relative to the landmarks
    first_step: int = 0  # on the video's clock, where there is a video
    equipment: Equipment = field(default_factory=Equipment)
    doubt: str = ""  # of how the gaze and the video line up

    def __len__(self) -> int:
        return len(self.lost)

    @property
    def seconds(self) -> float:
        return len(self) / RATE_HZ

    @property
    def lost_share(self) -> float:
        return float(self.lost.mean())

    @property
    def no_face_share(self) -> float:
        return 0.0 if self.regions is None else float((self.regions == NO_FACE).mean())

    @property
    def varies(self) -> bool:
        """Whether it is more than one unbroken look, or loss, which two people could well share."""
        looks = self.movement if self.regions is None else self.regions
        return looks is not None and bool(np.ptp(np.nan_to_num(looks), axis=0).any())

    def digest(self) -> str:
        digest = hashlib.sha256(repr(self.region_names).encode())
        for values in (self.lost, self.regions, self.movement, self.face):
            digest.update(b"" if values is None else values.tobytes())
        return digest.hexdigest()

    def regions_among(self, names: Sequence[str], other: int = LOST) -> np.ndarray:
        """`regions` as indices into `names`, with `other` for a region that is not there."""
        assert self.regions is not None
        places = {name: index for index, name in enumerate(names)}
        indices = [places.get(name, other) for name in self.region_names]
        return np.array([*indices, NO_FACE, LOST])[self.regions]

    @classmethod
    def of_samples(cls, samples: GazeSamples) -> Self:
        """Resample raw gaze into steps, from its first sample."""
        ticks = sample_at_ticks(samples.time_s)
        movement = None if samples.x is None else movement_channels(points_at(samples, ticks))
        if samples.regions is None:
            return cls(np.append(samples.lost, True)[ticks].mean(1), movement=movement)
        looks = np.append(samples.regions, LOST)[ticks]
        return cls((looks == LOST).mean(1), commonest(looks), samples.region_names, movement)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Several recordings of one participant, end to end."""
        names = sorted({name for part in parts for name in part.region_names})

        def join(arrays: list[np.ndarray | None]) -> np.ndarray | None:
            present = [array for array in arrays if array is not None]
            return np.concatenate(present) if len(present) == len(parts) else None

        return cls(
            np.concatenate([part.lost for part in parts]),
            join([None if part.regions is None else part.regions_among(names) for part in parts]),
            tuple(names),
            join([part.movement for part in parts]),
        )


def sample_at_ticks(time_s: np.ndarray, start_s: float | None = None, steps: int | None = None) -> np.ndarray:
    """(steps, TICKS): the index of the sample that holds at each tick, or -1 in a gap.

    A sample holds until the next one. Where that comes late, it holds for one usual interval.
    The times must have passed `clock.checked_seconds`.
    """
    times, first = np.unique(time_s, return_index=True)
    intervals = np.diff(times)
    typical = float(np.median(intervals))
    nearby = sliding_window_view(np.pad(intervals, (4, 5), "symmetric"), 9)
    intervals, usual = np.append(intervals, np.inf), np.full(len(times), typical)
    # One file can join trials from trackers of different rates.
    late = intervals > _GAP * typical + _ROUNDING_S
    usual[late] = np.median(nearby[late], axis=1).clip(typical, max(typical, _SLOWEST_TRACKER_S))
    ends = times + np.where(intervals <= _GAP * usual + _ROUNDING_S, intervals, usual)

    start_s = times[0] if start_s is None else start_s
    if steps is None:
        steps = max(1, round((ends[-1] - start_s) * RATE_HZ))
    ticks = start_s + (np.arange(steps * TICKS) + 0.5) / (RATE_HZ * TICKS) + 1e-6  # never on a sample's edge
    latest = np.searchsorted(times, ticks, "right") - 1
    return np.where((latest >= 0) & (ticks < ends[latest]), first[latest], -1).reshape(steps, TICKS)


def points_at(samples: GazeSamples, ticks: np.ndarray) -> np.ndarray:
    """(steps, TICKS, 2), with NaN where the gaze is lost."""
    assert samples.x is not None and samples.y is not None
    return np.stack([np.append(values, np.nan)[ticks] for values in (samples.x, samples.y)], axis=-1)


def commonest(looks: np.ndarray) -> np.ndarray:
    """Find the most frequent region in each step.

    Each step's region from those of its ticks. A step is lost when more than half of it is.
    """
    votes = (looks[:, :, None] == looks[:, None, :]).sum(2) * (looks != LOST)
    region = looks[np.arange(len(looks)), votes.argmax(1)]
    return np.where((looks == LOST).mean(1) > 0.5, LOST, region)
