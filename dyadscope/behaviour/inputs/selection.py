"""Choosing, on the training people, which streams a model reads and which each behaviour needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dyadscope.behaviour.inputs.model_inputs import ModelInputs, StreamInput, blocks_by_name, judged_steps
from dyadscope.behaviour.inputs.novelty import Novelty, narrowed
from dyadscope.behaviour.inputs.probes import NARROW, Labels, Probe, Sample
from dyadscope.behaviour.study import Recording
from dyadscope.errors import require
from dyadscope.features.blocks import BlockFeatures, is_face, stream_of
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.spans import covers

# Shares of the correlation of a behaviour's best stream.
_HELPS = 0.6  # from which a stream is read
_SUFFICES = 0.85  # from which the behaviour can be coded from that stream alone
_CENTRING_GAIN = 0.005  # in correlation. Centring also evens out real differences, so it must earn its place
_FEWEST_S = 2.0  # of a stream
_EVENTS_A_COMPONENT, _MOST_COMPONENTS = 10, 64
_UNSEEN_SHARE = 0.1  # of a behaviour's coded time, which lies where its streams are missing


@dataclass(frozen=True, eq=False)
class _Trial:
    """How well one block alone tells each behaviour."""

    mean: np.ndarray
    scale: np.ndarray
    probes: list[Probe]  # as it is, and centred
    centred: np.ndarray  # (behaviours,): whether the centred one is better
    correlations: np.ndarray  # (behaviours,) of the better one
    missing: np.ndarray  # (steps of all recordings,)

    @classmethod
    def of(cls, sample: Sample) -> Self:
        probes = [sample.probe(centred) for centred in (False, True)]
        (plain, centred), missing = sample.correlations(probes)
        better = centred > plain + _CENTRING_GAIN
        return cls(
            sample.mean,
            sample.scale,
            probes,
            better,
            np.maximum(np.where(better, centred, plain), 0),
            missing,
        )


def choose_inputs(
    recordings: Sequence[Recording], behaviours: Sequence[str], exclusive_with: Mapping[str, Sequence[str]]
) -> ModelInputs:
    """The inputs of a new model. Features that are not made of blocks are read as they are."""
    if not isinstance(recordings[0].stored, BlockFeatures):
        return with_novelty(ModelInputs(list(behaviours)), recordings)
    labels, blocks = Labels(recordings, behaviours), [blocks_by_name(item.stored) for item in recordings]
    tried = {}
    for name in dict.fromkeys(name for own in blocks for name in own):
        sample = Sample(labels, [own.get(name) for own in blocks])
        if len(sample.values) > 1 and sample.seen_s.sum() >= _FEWEST_S:
            tried[name] = _Trial.of(sample)
    require(tried, "The coded time of the training recordings has no picture and no sound. Check the files.")

    unseen = {label for column, label in enumerate(behaviours) if _is_coded_unseen(labels, tried, column)}
    unseen = unseen.union(*(exclusive_with.get(label, ()) for label in unseen))
    reads, needs = {}, {}
    for column, label in enumerate(behaviours):
        reads[column] = _as_good_as(_HELPS, tried, column, label in unseen)
        needs[label] = _as_good_as(_SUFFICES, tried, column, label in unseen)
        if label in unseen:  # a picture will do, from a camera that otherwise shows its face
            cameras = [
                name.replace(stream_of(name), "scene_motion") for name in needs[label] if is_face(name)
            ]
            needs[label] += sorted((tried.keys() & cameras) - {*needs[label]})
    streams = []
    for name, trial in tried.items():
        for probe in trial.probes:
            if helps := [
                column for column in reads if name in reads[column] and trial.centred[column] == probe.centred
            ]:
                components = (trial.scale[:, None] * _components(probe, helps, labels.events)).astype(
                    np.float32
                )
                stream = StreamInput(name, probe.centred, helps, trial.mean, components, probe.weights)
                streams.append(_with_probe(stream, labels, probe))
    table = {
        label: {name: round(float(trial.correlations[column]), 3) for name, trial in tried.items()}
        for column, label in enumerate(behaviours)
    }
    inputs = ModelInputs(list(behaviours), streams, needs, table, bout_s=float(labels.median_s.max()))
    return with_novelty(inputs, recordings)


def refitted(inputs: ModelInputs, recordings: Sequence[Recording]) -> ModelInputs:
    """The same inputs, with their probes fitted to these recordings."""
    labels, blocks = Labels(recordings, inputs.behaviours), [blocks_by_name(one.stored) for one in recordings]
    streams = []
    for stream in inputs.streams:
        probe = Sample(labels, [own.get(stream.name) for own in blocks]).probe(stream.centred)
        streams.append(_with_probe(stream, labels, probe))
    return replace(inputs, streams=streams)


def with_novelty(inputs: ModelInputs, recordings: Sequence[Recording]) -> ModelInputs:
    """The inputs, with these recordings as the measure of what is ordinary."""
    novelty = {}
    # A face's measures are not judged, since a face in a new place is still a face.
    judged = {one.name: None for one in inputs.streams if len(one.mean) > NARROW or not is_face(one.name)}
    for name in judged if inputs.streams else [""]:
        parts, people, step_s = list[np.ndarray](), list[str](), 0.0
        for item in recordings:
            if block := blocks_by_name(item.stored).get(name):
                grid, rows, values = judged_steps(block, item.stored)
                times = grid.to_seconds(rows)
            elif not name:
                grid, values = item.stored.grid, narrowed(item.stored.read())
                times = grid.centres(len(values))
            else:
                continue
            if len(values := values[covers(item.coded_spans, times)]):
                parts, people, step_s = [*parts, values], [*people, item.person], grid.step_s
        if parts:
            novelty[name] = Novelty.fit(parts, people, step_s)
    return replace(inputs, novelty=novelty)


def _components(probe: Probe, helped: list[int], events: np.ndarray) -> np.ndarray:
    """As many directions as the events can bear: the most relevant measures, or principal components."""
    counts = np.minimum(events[helped] // _EVENTS_A_COMPONENT, _MOST_COMPONENTS).astype(int)
    if len(probe.covariance) <= NARROW:
        ranked = np.argsort(-probe.relevance[:, helped], axis=0, kind="stable").T
        kept = np.unique(np.concatenate([own[:count] for own, count in zip(ranked, counts, strict=True)]))
        variances, axes = probe.covariance.diagonal()[kept], np.eye(len(probe.covariance))[:, kept]
    else:
        count = min(counts.sum(), _MOST_COMPONENTS)
        variances, axes = (part[..., ::-1][..., :count] for part in np.linalg.eigh(probe.covariance))
        axes = axes * np.sign(axes.sum(0))  # the same on every machine
    return axes / np.sqrt(variances.clip(min=0.1))


def _with_probe(stream: StreamInput, labels: Labels, probe: Probe) -> StreamInput:
    weights, by_fold = ((part / probe.spread)[..., stream.helps] for part in (probe.weights, probe.held_out))
    folds = zip(labels.recordings, labels.folds, strict=True)
    return replace(stream, probes=weights, held_out={item.name: by_fold[fold] for item, fold in folds})


def _as_good_as(
    share: float, tried: Mapping[str, _Trial], column: int, with_scene: bool = False
) -> list[str]:
    """The blocks that reach this share of a behaviour's best correlation.

    The scene also shows other people, so by default it counts only where it beats every face.
    """
    own = {name: trial.correlations[column] for name, trial in tried.items()}
    least = 0 if with_scene else max((own[name] for name in own if is_face(name)), default=0)
    scenes = [name for name in own if not (is_face(name) or STREAMS[stream_of(name)].hears)]
    beats_faces = any(own[name] >= least for name in scenes)
    return [
        name for name in own if own[name] >= share * max(own.values()) and (beats_faces or name not in scenes)
    ]


def _is_coded_unseen(labels: Labels, tried: Mapping[str, _Trial], column: int) -> bool:
    """Whether coders often find a behaviour where its streams are missing, as they do looking away."""
    missing = np.all([tried[name].missing for name in _as_good_as(_SUFFICES, tried, column)], axis=0)
    shares, coded = labels.by_step
    present = shares[:, column] * coded[:, column]
    return bool(present[missing].sum() > _UNSEEN_SHARE * present.sum())
