"""What the final bouts learn from labels: points and exclusions from training, thresholds from validation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from dyadscope.behaviour.bouts import Coder, tick_edges
from dyadscope.behaviour.detection import DEFAULT_THRESHOLD, Decoding, detect
from dyadscope.behaviour.events import Events
from dyadscope.behaviour.outputs import StepOutputs
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.metrics.ap import DROPPED, HIT, match
from dyadscope.metrics.rates import rates
from dyadscope.spans import covers, lengths, merge, seconds_within

CANDIDATES = np.arange(2, 17) / 20
# Two behaviours are exclusive if chance would have them meet this often, and they overlap this little.
_EXPECTED_MEETINGS = 5
_OVERLAP_SHARE = 0.01
# Thresholds whose agreement is this near the best count as equally good.
_AS_GOOD = 0.005
_POINT_TIOU = 0.3


def untuned_coder(study: BehaviourStudy, train: Sequence[Recording], decoding: Decoding) -> Coder:
    """A coder for the behaviours that `train` holds, with default thresholds."""
    events = Events.join(item.coding.coded_events() for item in train)
    behaviours = np.unique(events.labels).tolist()
    points = {label for label in behaviours if label in study.points or events.labelled(label).is_point.all()}
    states = [label for label in behaviours if label not in points]

    pairs = {pair for group in study.exclusive for pair in combinations(sorted(set(group) & set(states)), 2)}
    if decoding.infer_exclusive:
        pairs |= _never_overlapping(train, states)
    rivals = defaultdict(list)
    for one, other in sorted(pairs):
        rivals[one].append(other)
        rivals[other].append(one)
    thresholds = dict.fromkeys(behaviours, decoding.threshold or DEFAULT_THRESHOLD)
    return Coder(decoding, thresholds, frozenset(points), dict(rivals))


def tune_thresholds(
    coder: Coder, validation: Sequence[Recording], outputs: Mapping[str, StepOutputs]
) -> Coder:
    """The thresholds that agree best with the validation labels, and of those the least biased in amount.

    Agreement is kappa over time for states, and F1 over events for points.
    """
    if coder.decoding.threshold is not None:
        return coder
    detections = {item.name: detect(outputs[item.name], coder.decoding, coder.points) for item in validation}
    counts = _point_counts(coder, validation, detections)
    for item in validation:
        for label, table in _state_counts(coder, item, outputs[item.name], detections[item.name]).items():
            counts[label] = counts.get(label, 0) + table

    thresholds = dict(coder.thresholds)
    for label, table in counts.items():
        hits, false_alarms, _, misses = table.T
        agreement = np.nan_to_num(rates(table)["f1" if label in coder.points else "kappa"])
        if (hits + misses).all() and agreement.max() > 0:
            bias = np.where(agreement >= agreement.max() - _AS_GOOD, abs(false_alarms - misses), np.inf)
            thresholds[label] = float(CANDIDATES[np.lexsort((abs(CANDIDATES - DEFAULT_THRESHOLD), bias))[0]])
    return replace(coder, thresholds=thresholds)


def _state_counts(
    coder: Coder, item: Recording, outputs: StepOutputs, found: Events
) -> dict[str, np.ndarray]:
    """(candidates, 4) outcomes over coded ticks, for each state behaviour."""
    edges = tick_edges(outputs)
    times, curves = (edges[1:] + edges[:-1]) / 2, coder.curves(outputs, found, edges)
    coded, events = covers(item.coded_spans, times), item.coding.coded_events().widened()
    counts = {}
    for label, curve in curves.items():
        evidence, truth = (
            curve * coder.beats_rivals(label, curves),
            covers(events.labelled(label).spans, times),
        )
        counts[label] = _outcomes(evidence[coded & truth], evidence[coded & ~truth])
    return counts


def _point_counts(
    coder: Coder, validation: Sequence[Recording], found: dict[str, Events]
) -> dict[str, np.ndarray]:
    truth, counts = {item.name: item.coding for item in validation}, {}
    for label, matches in match(truth, found, [_POINT_TIOU]).items() if coder.points else ():
        if label in coder.points:
            hit, counted = matches.outcomes[0] == HIT, matches.outcomes[0] != DROPPED
            never_found = np.zeros(matches.truths.sum() - hit.sum())
            counts[label] = _outcomes(np.r_[matches.scores[hit], never_found], matches.scores[counted & ~hit])
    return counts


def _outcomes(positives: np.ndarray, negatives: np.ndarray) -> np.ndarray:
    misses, rejections = (np.searchsorted(np.sort(scores), CANDIDATES) for scores in (positives, negatives))
    return np.column_stack([len(positives) - misses, len(negatives) - rejections, rejections, misses])


def _never_overlapping(train: Sequence[Recording], states: Sequence[str]) -> set[tuple[str, str]]:
    # The recordings end to end, each with its share of the meetings that chance would bring.
    starts = np.cumsum([0, *(item.duration + 1 for item in train)])
    pieces: dict[str, list[np.ndarray]] = defaultdict(list)
    meetings = np.zeros((len(states), len(states)))
    for item, start in zip(train, starts, strict=False):
        events = item.coding.coded_events()
        spans = [events.labelled(label).spans for label in states]
        seconds = np.array([lengths(part).sum() for part in spans])
        meetings += np.outer([len(part) for part in spans], seconds) / lengths(item.coded_spans).sum()
        for label, part in zip(states, spans, strict=True):
            pieces[label].append(part + start)
    joined = [merge(np.concatenate(pieces[label])) for label in states]
    return {
        (states[i], states[j])
        for i, j in combinations(range(len(states)), 2)
        if meetings[i, j] + meetings[j, i] >= _EXPECTED_MEETINGS
        and seconds_within(joined[i], joined[j]).sum()
        <= _OVERLAP_SHARE * min(lengths(joined[i]).sum(), lengths(joined[j]).sum())
    }
