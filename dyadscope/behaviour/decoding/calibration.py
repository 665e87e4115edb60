"""What the final bouts learn from labels: points and exclusions from training, thresholds from validation."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from dyadscope.behaviour.decoding.bouts import BoutDecoder, tick_edges
from dyadscope.behaviour.decoding.detection import DEFAULT_THRESHOLD, Decoding
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.events import Events
from dyadscope.metrics.ap import HIT, MISS, match
from dyadscope.metrics.intervals import Resamples
from dyadscope.metrics.rates import rates, ratio
from dyadscope.spans import covers, intersection, merge, seconds_within

CANDIDATES = np.arange(2, 17) / 20
# Two behaviours are exclusive if chance would have them meet this often, and they overlap this little.
_EXPECTED_MEETINGS = 5
_OVERLAP_SHARE = 0.01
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
    return BoutDecoder(decoding, thresholds, frozenset(points), dict(exclusive_with))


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
    validation = [_less_declined(item, decoder.declined(outputs[item.name])) for item in validation]
    counts: dict[str, list[np.ndarray]] = defaultdict(list)
    people: dict[str, list[str]] = defaultdict(list)
    for item in validation:
        declined = decoder.declined(own := outputs[item.name])
        found = decoder.detections(own, declined)
        tables = _state_counts(decoder, item, own, found, declined) | _point_counts(decoder, item, found)
        for label, table in tables.items():
            if len(item.codable(label)):
                counts[label].append(table)
                people[label].append(item.person)

    events = Counter(label for item in validation for label in item.coding.coded_events().labels.tolist())
    thresholds = dict(decoder.thresholds)
    for label in counts.keys() & events.keys():
        totals = Resamples(people[label]).total(np.array(counts[label]))
        merit = _merit(totals, label in decoder.points)  # (resamples, candidates)
        shortfall = merit[:, [merit[0].argmax()]] - merit
        as_good = shortfall[0] <= shortfall.std(axis=0) + _EVENT_NOISE / events[label] ** 0.5
        thresholds[label] = float(min(CANDIDATES[as_good], key=lambda value: abs(value - DEFAULT_THRESHOLD)))
    return replace(decoder, thresholds=thresholds)


def _less_declined(item: Recording, declined: Events) -> Recording:
    spans = {label: declined.labelled(label).spans for label in np.unique(declined.labels).tolist()}
    return replace(item, coding=item.coding.with_cant_tell(spans))


def _merit(counts: np.ndarray, is_point: bool) -> np.ndarray:
    """Agreement (kappa over time, or F1 over points), less a charge for bias in the total amount."""
    hits, false_alarms, _, misses = np.moveaxis(counts, -1, 0)
    bias = abs(ratio(false_alarms - misses, hits + misses)).clip(max=1)
    return np.nan_to_num(rates(counts)["f1" if is_point else "kappa"] - _BIAS_CHARGE * bias)


def _state_counts(
    decoder: BoutDecoder, item: Recording, outputs: StepOutputs, found: Events, declined: Events
) -> dict[str, np.ndarray]:
    """(candidates, 4) outcomes over coded ticks, for each state behaviour."""
    edges = tick_edges(outputs)
    times, curves = (edges[1:] + edges[:-1]) / 2, decoder.curves(outputs, found, declined, edges)
    events = item.coding.coded_events().widened()
    counts = {}
    for label, curve in curves.items():
        evidence = curve * decoder.wins_overlap(label, curves)
        coded, truth = covers(item.codable(label), times), covers(events.labelled(label).spans, times)
        counts[label] = _outcomes(evidence[coded & truth], evidence[coded & ~truth])
    return counts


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
