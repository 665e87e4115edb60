"""What the final bouts learn from labels: points and exclusions from training, thresholds from validation."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from dyadscope.behaviour.decoding.bouts import BoutDecoder, tick_edges
from dyadscope.behaviour.decoding.detection import DEFAULT_THRESHOLD, Decoding
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.events import Events
from dyadscope.metrics.ap import HIT, MISS, match
from dyadscope.metrics.intervals import Resamples
from dyadscope.metrics.rates import rates, ratio
from dyadscope.spans import covers, intersection, lengths, merge, seconds_within

CANDIDATES = np.arange(2, 17) / 20
# Two behaviours are exclusive if chance would have them meet this often, and they overlap this little.
_EXPECTED_MEETINGS = 5
_OVERLAP_SHARE = 0.01
_FILLED_SHARE = 0.99  # of the coded time, since coders leave tiny gaps
_BIAS_CHARGE = 0.5
_EVENT_NOISE = 0.25
_POINT_TIOU = 0.3


def untuned_decoder(study: BehaviourStudy, train: Sequence[Recording], decoding: Decoding) -> BoutDecoder:
    """A decoder for the behaviours that `train` holds, with default thresholds."""
    events = Events.join(item.coding.coded_events() for item in train)
    behaviours = np.unique(events.labels).tolist()
    points = {label for label in behaviours if label in study.points or events.labelled(label).is_point.all()}
    states = [label for label in behaviours if label not in points]

    pairs = {pair for group in study.exclusive for pair in combinations(sorted(set(group) & set(states)), 2)}
    if decoding.infer_exclusive:
        pairs |= _never_overlapping(train, states)
    exclusive_with = defaultdict(list)
    for one, other in sorted(pairs):
        exclusive_with[one].append(other)
        exclusive_with[other].append(one)
    thresholds = dict.fromkeys(behaviours, decoding.threshold or DEFAULT_THRESHOLD)
    filling = _filling_groups(train, dict(exclusive_with)) if decoding.infer_exclusive else ()
    return BoutDecoder(decoding, thresholds, frozenset(points), dict(exclusive_with), filling)


def tune_thresholds(
    decoder: BoutDecoder, validation: Sequence[Recording], outputs: Mapping[str, StepOutputs]
) -> BoutDecoder:
    """Choose each behaviour's threshold on the validation people.

    For each behaviour, the threshold nearest the default that does as well as any on validation people.
    A few people give a noisy optimum that does worse than the default on others, hence "as well as":
    within what resampling them, and the number of their events, leave uncertain.
    """
    if decoder.decoding.threshold is not None:
        return decoder
    decoder = replace(decoder, thresholds=dict.fromkeys(decoder.thresholds, DEFAULT_THRESHOLD))
    decoded = [_Decoded.of(decoder, item, outputs[item.name]) for item in validation]
    events = Counter(label for one in decoded for label in one.item.coding.coded_events().labels.tolist())
    # In a partition each threshold moves the others' bouts, so they are chosen in turn.
    turns = {label: turn for group in decoder.partitions for turn, label in enumerate(group)}
    for turn in sorted({0, *turns.values()}):
        tables = [(one.item, one.counts(decoder)) for one in decoded]
        for label in [one for one in decoder.thresholds if turns.get(one, 0) == turn and events[one]]:
            if coded := [(item.person, own[label]) for item, own in tables if len(item.codable(label))]:
                people, counts = zip(*coded, strict=True)
                merit = _merit(Resamples(people).total(np.array(counts)), label in decoder.points)
                decoder = replace(
                    decoder, thresholds=decoder.thresholds | {label: _best(merit, events[label])}
                )
    return decoder


class _Decoded(NamedTuple):
    """A validation recording, less the time that the model declines, and what the model found in it."""

    item: Recording
    outputs: StepOutputs
    declined: Events
    found: Events

    @classmethod
    def of(cls, decoder: BoutDecoder, item: Recording, outputs: StepOutputs) -> Self:
        declined = decoder.declined(outputs)
        item = replace(item, coding=item.coding.with_cant_tell(declined.spans_by_label()))
        return cls(item, outputs, declined, decoder.detections(outputs, declined))

    def counts(self, decoder: BoutDecoder) -> dict[str, np.ndarray]:
        """(candidates, 4) outcomes for each behaviour: over coded ticks, or over points."""
        edges, item = tick_edges(self.outputs), self.item
        times, events = (edges[1:] + edges[:-1]) / 2, item.coding.coded_events().widened()
        curves = decoder.curves(self.outputs, self.found, self.declined, edges)
        counts = _point_counts(decoder, item, self.found)
        for label in curves:
            evidence = decoder.evidence(label, curves)
            coded, truth = covers(item.codable(label), times), covers(events.labelled(label).spans, times)
            counts[label] = _outcomes(evidence[coded & truth], evidence[coded & ~truth])
        return counts


def _best(merit: np.ndarray, events: int) -> float:
    """The candidate nearest the default that is as good as any. merit: (resamples, candidates)."""
    shortfall = merit[:, [merit[0].argmax()]] - merit
    as_good = shortfall[0] <= shortfall.std(axis=0) + _EVENT_NOISE / events**0.5
    return float(min(CANDIDATES[as_good], key=lambda value: abs(value - DEFAULT_THRESHOLD)))


def _merit(counts: np.ndarray, is_point: bool) -> np.ndarray:
    """Agreement (kappa over time, or F1 over points), less a charge for bias in the total amount."""
    hits, false_alarms, _, misses = np.moveaxis(counts, -1, 0)
    bias = abs(ratio(false_alarms - misses, hits + misses)).clip(max=1)
    return np.nan_to_num(rates(counts)["f1" if is_point else "kappa"] - _BIAS_CHARGE * bias)


def _point_counts(decoder: BoutDecoder, item: Recording, found: Events) -> dict[str, np.ndarray]:
    counts = {label: np.zeros((len(CANDIDATES), 4)) for label in decoder.points}
    matched = match({item.name: item.coding}, {item.name: found}, [_POINT_TIOU]) if counts else {}
    for label in counts.keys() & matched.keys():
        scores, outcomes = matched[label].scores, matched[label].outcomes[0]
        never_found = np.zeros(matched[label].truths.sum() - (outcomes == HIT).sum())
        counts[label] = _outcomes(np.r_[scores[outcomes == HIT], never_found], scores[outcomes == MISS])
    return counts


def _outcomes(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    misses, rejections = (np.searchsorted(np.sort(scores), CANDIDATES) for scores in (positives, negatives))
    return np.column_stack([len(positives) - misses, len(negatives) - rejections, rejections, misses])


def _filling_groups(
    train: Sequence[Recording], exclusive_with: Mapping[str, Sequence[str]]
) -> tuple[tuple[str, ...], ...]:
    """Groups of behaviours that all exclude each other, and fill the time in which all were coded."""
    events = Events.join(item.coding.coded_events() for item in train)
    ordered = sorted(exclusive_with, key=lambda label: -lengths(events.labelled(label).spans).sum())
    groups, taken = [], set[str]()
    for first in ordered:
        group = [first]
        group += (label for label in ordered if label not in taken and set(group) <= {*exclusive_with[label]})
        if first not in taken and len(group) > 1 and _filled_share(train, group) >= _FILLED_SHARE:
            groups.append(tuple(sorted(group)))
            # Two partitions could not keep an exclusion between them.
            taken.update(other for label in group for other in exclusive_with[label])
    return tuple(groups)


def _filled_share(train: Sequence[Recording], group: Sequence[str]) -> float:
    filled = coded = 0.0
    for item in train:
        codable, events = reduce(intersection, map(item.codable, group)), item.coding.events
        filled += seconds_within(codable, events.spans[np.isin(events.labels, group)]).sum()
        coded += lengths(codable).sum()
    return filled / coded if coded else 0.0


def _never_overlapping(train: Sequence[Recording], states: Sequence[str]) -> set[tuple[str, str]]:
    """Each pair of the sorted `states` is judged in the time in which both were coded."""
    starts = np.cumsum([0, *(item.duration + 1 for item in train)])  # the recordings, end to end
    placed = [(item, item.coding.coded_events(), start) for item, start in zip(train, starts, strict=False)]
    meetings = np.sum([_chance_meetings(item, events, states) for item, events, _ in placed], axis=0)
    pairs = [(i, j) for i, j in combinations(range(len(states)), 2) if meetings[i, j] >= _EXPECTED_MEETINGS]

    codable, active = {}, {}
    for i in {i for pair in pairs for i in pair}:
        codable[i] = merge(np.vstack([item.codable(states[i]) + start for item, _, start in placed]))
        spans = np.vstack([events.labelled(states[i]).spans + start for _, events, start in placed])
        active[i] = intersection(spans, codable[i])
    return {
        (states[i], states[j])
        for i, j in pairs
        if seconds_within(active[i], active[j]).sum()
        <= _OVERLAP_SHARE * min(seconds_within(active[a], codable[b]).sum() for a, b in ((i, j), (j, i)))
    }


def _chance_meetings(item: Recording, events: Events, states: Sequence[str]) -> np.ndarray:
    """(states, states): how often chance would start a bout of one within a bout of the other."""
    events, size = events[np.isin(events.labels, states)], len(states)
    rows = np.searchsorted(states, events.labels)
    counts, seconds, shared = np.zeros(
        (3, size, size)
    )  # of each row's behaviour, in each column's coded time
    codable = {column: item.codable(states[column]) for column in np.unique(rows).tolist()}
    owners = np.repeat(list(codable), list(map(len, codable.values())))
    for column, own in codable.items():
        inside = seconds_within(events.spans, own)
        counts[:, column], seconds[:, column] = (np.bincount(rows, one, size) for one in (inside > 0, inside))
        shared[:, column] = np.bincount(owners, seconds_within(np.vstack([*codable.values()]), own), size)
    meetings = np.nan_to_num(ratio(counts * seconds.T, shared))
    return meetings + meetings.T
