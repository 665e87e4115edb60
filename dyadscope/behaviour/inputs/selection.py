"""Choosing, on the training people, which streams a model reads and which each behaviour needs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dyadscope.behaviour.inputs.model_inputs import ModelInputs, StreamInput, blocks_by_name, judged_steps
from dyadscope.behaviour.inputs.novelty import Novelty, narrowed
from dyadscope.behaviour.inputs.probes import NARROW, Labels, Probe, Sample
from dyadscope.behaviour.study import Recording
from dyadscope.errors import require
from dyadscope.features.blocks import BlockFeatures, stream_of
from dyadscope.features.streams.catalogue import STREAMS
from dyadscope.spans import covers

# Shares of the correlation of a behaviour's best stream.
_HELPS = 0.6  # from which a stream is read
_SUFFICES = 0.85  # from which the behaviour can be coded from that stream alone
_CENTRING_GAIN = 0.005  # in correlation. Centring also evens out real differences, so it must earn its place
_FEWEST_S = 2.0  # of a stream
_EVENTS_A_COMPONENT, _MOST_COMPONENTS = 10, 64
_UNSEEN_SHARE = 0.1  # of a behaviour's coded time, which lies where its streams are missing


def choose_inputs(
    recordings: Sequence[Recording], behaviours: Sequence[str], exclusive_with: Mapping[str, Sequence[str]]
) -> ModelInputs:
    """The inputs of a new model. Features that are not made of blocks are read as they are."""
    if not isinstance(recordings[0].stored, BlockFeatures):
        return with_novelty(ModelInputs(list(behaviours)), recordings)
    labels, blocks = Labels(recordings, behaviours), [blocks_by_name(item.stored) for item in recordings]
    streams, correlations = {}, {}
    for name in dict.fromkeys(name for own in blocks for name in own):
        sample = Sample(labels, [own.get(name) for own in blocks])
        if len(sample.values) > 1 and sample.seen_s.sum() >= _FEWEST_S:
            probes = [sample.probe(centred) for centred in (False, True)]
            raw, centred = sample.correlations(probes)
            centres = centred > raw + _CENTRING_GAIN
            correlations[name] = np.maximum(np.where(centres, centred, raw), 0)
            streams[name] = centres, sample.mean, sample.scale, probes
    require(
        streams, "The coded time of the training recordings has no picture and no sound. Check the files."
    )

    best = np.max([*correlations.values()], axis=0)
    chosen = []
    for name, (centres, mean, scale, probes) in streams.items():
        for probe in probes:
            helped = np.flatnonzero(
                (correlations[name] >= _HELPS * best) & (centres == probe.centred)
            ).tolist()
            if helped:
                components = scale[:, None] * _components(probe, helped, labels.events)
                stream = StreamInput(
                    name, probe.centred, helped, mean, components.astype(np.float32), np.zeros(0)
                )
                chosen.append(_with_probe(stream, labels, probe))
    enough = {
        label: [name for name, own in correlations.items() if own[column] >= _SUFFICES * best[column]]
        for column, label in enumerate(behaviours)
    }
    table = {
        label: {name: round(float(own[column]), 3) for name, own in correlations.items()}
        for column, label in enumerate(behaviours)
    }
    inputs = ModelInputs(list(behaviours), chosen, enough, table, bout_s=float(labels.median_s.max()))
    return with_novelty(_with_unseen_behaviours(inputs, labels, exclusive_with), recordings)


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
    for name in dict.fromkeys(stream.name for stream in inputs.streams) or [""]:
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


def _with_unseen_behaviours(
    inputs: ModelInputs, labels: Labels, exclusive_with: Mapping[str, Sequence[str]]
) -> ModelInputs:
    """Let the scene suffice for a behaviour that coders see without its streams, such as looking away."""
    views, (shares, coded) = [inputs.view(item.stored) for item in labels.recordings], labels.by_step
    unseen = set()
    for column, label in enumerate(labels.behaviours):
        missing = np.concatenate([view.lacks(inputs.needs[label]) for view in views])
        present = shares[:, column] * coded[:, column]
        if present[missing].sum() > _UNSEEN_SHARE * present.sum():
            unseen |= {label, *exclusive_with.get(label, ())}
    needs = dict(inputs.needs)
    for label in unseen & needs.keys():
        seen = [name for name in needs[label] if not STREAMS[stream_of(name)].hears]
        scenes = [name.replace(stream_of(name), "scene_motion", 1) for name in seen]  # of the same cameras
        needs[label] = list(
            dict.fromkeys([*needs[label], *(one for one in scenes if one in inputs.correlations[label])])
        )
    return replace(inputs, needs=needs)
