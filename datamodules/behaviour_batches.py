"""Stretches of recordings as padded tensors, with the targets of each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from dyadscope.behaviour.inputs.model_inputs import ModelInputs, View
from dyadscope.behaviour.study import Recording
from dyadscope.spans import covers, index_ranges, lengths


@dataclass(frozen=True, eq=False)
class Track:
    """A recording with its labels in steps."""

    name: str
    features: View
    spans: np.ndarray  # (events, 2), longest first
    columns: np.ndarray  # (events,) which behaviour each is
    coded: np.ndarray  # (steps, behaviours)
    unclear: np.ndarray  # (steps, behaviours): the coder watched, and could not tell

    @classmethod
    def of(cls, recording: Recording, behaviours: Sequence[str], view: View | None = None) -> Self:
        features = view or ModelInputs(list(behaviours)).view(recording.stored)
        events = recording.coding.coded_events().widened()
        events = events[np.isin(events.labels, behaviours)]
        events = events[np.argsort(-lengths(events.spans), kind="stable")]
        columns = np.array([behaviours.index(label) for label in events.labels.tolist()], dtype=int)
        centres = features.grid.centres(features.steps)
        coded, unclear = np.zeros((2, len(centres), len(behaviours)), bool)
        for column, label in enumerate(behaviours):
            coded[:, column] = covers(recording.codable(label), centres)
            unclear[:, column] = covers(recording.coding.cant_tell(label), centres)
            if needs := features.inputs.needs.get(label):  # nothing is learnt where the model will decline
                coded[:, column] &= ~features.lacks(needs)
        return cls(recording.name, features, features.grid.to_steps(events.spans), columns, coded, unclear)


class Clip(NamedTuple):
    track: int
    start: int
    steps: int
    backwards: bool = False
    without: tuple[str, ...] = ()  # the blocks that are dropped


class Batch(NamedTuple):
    names: tuple[str, ...]
    backwards: Tensor  # (clips,): the clip runs back in time, its targets too
    features: Tensor  # (clips, steps, channels)
    mask: Tensor  # (clips, steps): real, not padding
    coded: Tensor  # (clips, steps, behaviours): counts in the loss
    unclear: Tensor  # (clips, steps, behaviours): the coder could not tell
    inside: Tensor  # (clips, steps, behaviours): the step's centre is in an event
    marks: Tensor  # (clips, steps, behaviours, 3): the step's share of events, of their starts, of their ends
    distances: Tensor  # (clips, steps, behaviours, 2): steps to the start and end of the step's event, or 0


def build_batch(
    tracks: Sequence[Track], behaviours: int, clips: Sequence[Clip], counts: bool = True
) -> Batch:
    """With `counts` false, the batch only keeps a process in step with the others and weighs nothing."""
    pieces = [
        torch.from_numpy(tracks[i].features.read(start, start + steps, without))
        for i, start, steps, _, without in clips
    ]
    shape = (len(clips), max(len(piece) for piece in pieces))
    features = torch.zeros(*shape, pieces[0].shape[1])
    mask, (coded, unclear) = np.zeros(shape, bool), np.zeros((2, *shape, behaviours), bool)
    spans, owners, columns = [], [], []
    for row, (clip, piece) in enumerate(zip(clips, pieces, strict=True)):
        track, steps = tracks[clip.track], len(piece)
        features[row, :steps] = piece
        mask[row, :steps] = counts
        for flags, own in ((coded, track.coded), (unclear, track.unclear)):
            flags[row, :steps] = own[clip.start : clip.start + steps][:: -1 if clip.backwards else 1] & counts
        # A clip's edge ends the events that it cuts, as a recording's does.
        cut = (track.spans - clip.start).clip(-0.5, steps - 0.5)
        if clip.backwards:
            features[row, :steps] = piece.flip(0)
            cut = steps - 1 - cut[:, ::-1]
        shown = lengths(cut) > 1e-6
        spans.append(cut[shown])
        columns.append(track.columns[shown])
        owners.append(np.full(shown.sum(), row))
    targets = _targets(
        np.concatenate(spans), np.concatenate(owners), np.concatenate(columns), (*shape, behaviours)
    )
    names = tuple(tracks[clip.track].name for clip in clips)
    backwards = torch.tensor([clip.backwards for clip in clips])
    return Batch(names, backwards, features, *map(torch.from_numpy, (mask, coded, unclear, *targets)))


def _targets(
    spans: np.ndarray, owners: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where events share a step, the shorter comes later and wins."""
    event, step = index_ranges(
        np.floor(spans[:, 0] + 0.5).astype(int), np.ceil(spans[:, 1] + 0.5).astype(int)
    )
    cell = np.ravel_multi_index((owners[event], step, columns[event]), shape)
    to_start, to_end = step - spans[event, 0], spans[event, 1] - step
    marks = np.zeros((np.prod(shape), 3), np.float32)
    np.add.at(marks[:, 0], cell, (to_start.clip(max=0.5) + to_end.clip(max=0.5)).astype(np.float32))
    # A boundary is shared between the two nearest centres.
    for side in (0, 1):
        for near in (np.floor(spans[:, side]), np.floor(spans[:, side]) + 1):
            at = np.ravel_multi_index((owners, near.astype(int), columns), shape, mode="clip")
            np.add.at(marks[:, 1 + side], at, (1 - abs(spans[:, side] - near)).astype(np.float32))

    within = (to_start >= 0) & (to_end > 0)
    inside = np.zeros(len(marks), bool)
    inside[cell[within]] = True
    # An event too short to hold a step's centre goes to the step nearest its middle.
    owned = within | (step == np.rint(spans.mean(axis=1))[event]) & ~inside[cell]
    distances = np.zeros((len(marks), 2), np.float32)
    distances[cell[owned]] = np.column_stack([to_start, to_end])[owned].clip(min=0.01)
    return inside.reshape(shape), marks.clip(max=1).reshape(*shape, 3), distances.reshape(*shape, 2)
