"""The agreement that remains after a review, estimated from its blind spans."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from dyadscope.behaviour.review.answers import present, unclear
from dyadscope.behaviour.review.recording import RecordingReview
from dyadscope.events import Events
from dyadscope.metrics.intervals import DRAWS, Estimate
from dyadscope.metrics.rates import defined_mean, outcomes_of, rates, ratio
from dyadscope.spans import complement, difference, intersection, seconds_within

MIN_BLIND = 5  # held-out spans, for any estimate
# A few spans hold most of the error, and a small sample may have none of them. So these join the sample, for
# the lower limit and for the upper: shares of a span with all wrongly found, all missed, and no error.
_ADDED = (0.25, 0.25, 0), (0, 0, 1)


class Remaining(NamedTuple):
    """Time-based kappa between the final bouts and the reviewer, had the reviewer coded everything."""

    kappa: dict[str, Estimate]
    mean_kappa: Estimate
    blind_spans: int  # that the estimate rests on
    # The share of the time, over behaviours, in which the reviewer differs from the codes
    changed_shown: float  # that were offered,
    changed_blind: float  # and from those that were hidden.

    @property
    def only_accepts(self) -> bool:
        """Whether offered codes, though they are the most doubtful, are changed far less than hidden ones."""
        return self.changed_shown < self.changed_blind / 2


def remaining(reviews: Collection[RecordingReview], open_spans: int) -> Remaining:
    """Estimate the agreement, with `open_spans` still to review. The interval is a Bayesian bootstrap's."""
    labels = sorted({label for review in reviews for label in review.outputs.behaviours})
    checked, unchecked, shown = np.zeros((3, len(labels), 4))
    blind, coded = [np.zeros((0, len(labels), 4))], [np.zeros((0, len(labels)))]
    for review in reviews:
        final, held = review.final(), review.held_out
        checked += _outcomes(review, final, final, review.reviewed, labels).sum(axis=0)
        rest = complement(review.reviewed, 0, review.duration)
        unchecked += _outcomes(review, final, final, rest, labels).sum(axis=0)
        shown += _outcomes(review, review.person, review.offered, review.shown, labels).sum(axis=0)
        if len(held):
            unaided = review.unaided()
            blind.append(_outcomes(review, review.person, unaided, held, labels))
            coded.append(_outcomes(review, unaided, unaided, held, labels).sum(axis=2))
    sample = np.concatenate(blind)
    kappas = _kappas(checked, unchecked, sample, np.concatenate(coded), open_spans)
    return Remaining(
        dict(zip(labels, map(_estimate, kappas.T), strict=True)),
        _estimate(defined_mean(kappas[:, ~np.isnan(kappas[0])], axis=1)),
        len(sample),
        *(float(1 - rates(table.reshape(-1, 4).sum(axis=0))["accuracy"]) for table in (shown, sample)),
    )


def _outcomes(
    review: RecordingReview, truth: Events, said: Events, spans: np.ndarray, labels: Sequence[str]
) -> np.ndarray:
    """(spans, behaviours, 4): the seconds of each outcome, in the time that both could tell."""
    table = np.zeros((len(spans), len(labels), 4))
    for label in review.outputs.behaviours if len(spans) else ():
        clear = difference(spans, np.r_[unclear(truth, label), unclear(said, label)])
        first, second = (intersection(present(side, label), clear) for side in (truth, said))
        times = intersection(first, second), first, second, clear
        table[:, labels.index(label)] = outcomes_of(*(seconds_within(spans, one) for one in times))
    return table


def _kappas(
    checked: np.ndarray, unchecked: np.ndarray, sample: np.ndarray, coded: np.ndarray, open_spans: int
) -> np.ndarray:
    """(1 + 2 * DRAWS, behaviours): the estimate, and draws for each limit.

    `coded` is the model's seconds in each span.
    """
    found, rest = unchecked[:, 0], unchecked[:, 2]
    if not open_spans:
        return rates(checked)["kappa"][None].repeat(1 + 2 * DRAWS, axis=0)
    if len(sample) < MIN_BLIND:
        return np.full((1 + 2 * DRAWS, len(checked)), np.nan)
    added = np.zeros((3, *checked.shape))
    added[0, :, 1] = added[1, :, 3] = added[2, :, 2] = coded.max(axis=1).mean()
    rng, ones = np.random.default_rng(0), np.ones(len(sample))
    draws = [rng.multinomial(open_spans, rng.dirichlet(np.r_[ones, own], DRAWS)) for own in _ADDED]
    counts = np.vstack([np.r_[ones, 0, 0, 0], *draws])
    seconds = counts @ np.vstack([coded, added.sum(axis=2)])
    per_second = ratio(np.tensordot(counts, np.concatenate([sample, added]), 1), seconds[..., None])
    per_second = np.where((found + rest > 0)[:, None], per_second, 0)
    clear = per_second.sum(axis=2)  # the person can't tell in the rest
    wrong = np.minimum(per_second[..., 1] * (found + rest), found * clear)
    missed = np.minimum(per_second[..., 3] * (found + rest), rest * clear)
    estimated = np.stack([found * clear - wrong, wrong, rest * clear - missed, missed], axis=2)
    return rates(checked + estimated)["kappa"]


def _estimate(values: np.ndarray) -> Estimate:
    value, (lows, highs) = float(values[0]), (own[~np.isnan(own)] for own in values[1:].reshape(2, -1))
    if np.isnan(value) or not (len(lows) and len(highs)):
        return Estimate(value, np.nan, np.nan)
    low, high = float(np.quantile(lows, 0.025)), float(np.quantile(highs, 0.975))
    return Estimate(value, min(low, value), max(high, value))
