"""Final bouts from a person's codes in reviewed time, and a model's in the rest."""

import numpy as np

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.review.answers import unclear
from dyadscope.events import POINT_S, Events, cant_tell_label
from dyadscope.spans import as_spans, complement, covers, difference, intersection, lengths, merge

_INSIDE = 1e-7


def joined(
    model: Events, person: Events, answered: np.ndarray, decoder: BoutDecoder, duration: float, sliver: float
) -> Events:
    """Join two sets of entries, each with its `cant_tell`. The person's, in the spans `answered`, stay.

    No seam leaves a bout or a gap shorter than `sliver`. A change that the person made just inside a seam
    is carried over it, and one that the model made just outside is moved onto it.
    """
    labels, gaps = list(decoder.thresholds), complement(answered, 0, duration)
    is_seam, states = (gaps > 0) & (gaps < duration), person[~person.is_point]
    left = _left_to_model(states, gaps, is_seam, decoder, sliver)

    def together(theirs: np.ndarray, models: np.ndarray) -> np.ndarray:
        theirs = _moved(theirs, gaps[is_seam], left[is_seam], 0)
        return merge(np.r_[theirs, intersection(_moved(models, left[is_seam], left[is_seam], sliver), left)])

    parts = []
    for label in labels:
        theirs, models, hidden = person.labelled(label), model.labelled(label), unclear(person, label)
        bouts = together(difference(theirs.spans, hidden), models.spans)
        touching = np.setdiff1d(np.intersect1d(*theirs.spans[~theirs.is_point].T), answered)
        bouts = _split(bouts, touching)
        points = theirs.spans[theirs.is_point & ~covers(hidden, theirs.spans[:, 0])]
        # One event must not count twice, where the model has it just over a seam.
        taken = np.r_[answered, points + np.array([-POINT_S, POINT_S]) / 2]
        others = models.spans[
            models.is_point & ~covers(taken, models.spans[:, 0].clip(max=duration - _INSIDE))
        ]
        parts += [
            Events.of(label, np.r_[bouts, points, others]),
            Events.of(cant_tell_label(label), together(hidden, unclear(model, label))),
        ]
    return Events.join(parts).in_time_order()


def _left_to_model(
    states: Events, gaps: np.ndarray, is_seam: np.ndarray, decoder: BoutDecoder, sliver: float
) -> np.ndarray:
    """Each gap between reviewed spans, less the time into which the person's codes are carried."""
    outwards = np.array([1, -1])
    inside = gaps - _INSIDE * outwards
    changes = np.sort(
        np.concatenate([[], *(merge(states.labelled(one).spans).ravel() for one in set(states.labels))])
    )
    is_late = changes.searchsorted(inside) != changes.searchsorted(gaps - sliver * outwards)
    may_carry = is_seam & _keeps_rules(states, inside, decoder)
    left = gaps + sliver * outwards * (is_late & may_carry)
    meeting = np.where(
        may_carry.all(axis=1), gaps.mean(axis=1), np.where(may_carry[:, 0], gaps[:, 1], gaps[:, 0])
    )
    is_closed = (lengths(left) <= sliver + _INSIDE) & may_carry.any(axis=1)
    return np.where(is_closed[:, None], meeting[:, None], left)


def _keeps_rules(states: Events, times: np.ndarray, decoder: BoutDecoder) -> np.ndarray:
    """Whether, at each time, exclusive behaviours are apart and those that fill the time leave no gap."""
    holds = {label: covers(states.labelled(label).spans, times) for label in decoder.thresholds}
    kept = np.ones(times.shape, bool)
    for label in holds:
        for other in holds.keys() & decoder.exclusive_with.get(label, ()):
            kept &= ~(holds[label] & holds[other])
    for group in decoder.partitions:
        kept &= np.any([holds[label] | covers(unclear(states, label), times) for label in group], axis=0)
    return kept


def _split(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    times = np.setdiff1d(times[covers(spans, times)], spans)
    return as_spans(np.sort(np.r_[spans.ravel(), times, times]))


def _moved(spans: np.ndarray, edges: np.ndarray, targets: np.ndarray, reach: float) -> np.ndarray:
    """The spans, with each end that is within `reach` of one of the sorted `edges` put at its target."""
    if not len(edges):
        return as_spans(spans)
    nearest = np.searchsorted((edges[1:] + edges[:-1]) / 2, spans)
    return np.where(abs(spans - edges[nearest]) <= reach, targets[nearest], spans)
