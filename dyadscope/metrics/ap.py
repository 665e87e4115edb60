"""Average precision of ranked detections, by ActivityNet's rules.

Detections are taken by falling score, and each claims the unclaimed truth that it overlaps most, if the
t-IoU reaches the threshold. An unmatched detection that lies mostly in uncoded time is dropped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dyadscope.events import Coding, Events, by_uncoded_time, trimmed
from dyadscope.metrics.intervals import Resamples
from dyadscope.metrics.rates import ratio
from dyadscope.spans import complement, iou, lengths, overlapping_pairs, seconds_within

THRESHOLDS = (0.1, 0.3, 0.5, 0.7)
HIT, MISS, DROPPED = 1, 0, -1
_RESAMPLED_POINTS = 200


@dataclass(frozen=True)
class Matches:
    """One behaviour's detections, in rank order."""

    recordings: np.ndarray  # (detections,) index of each one's recording
    scores: np.ndarray  # (detections,)
    outcomes: np.ndarray  # (thresholds, detections) HIT, MISS or DROPPED
    truths: np.ndarray  # (recordings,) how many events each holds
    coded: np.ndarray  # (recordings,) whether the behaviour was coded in any of it


def match(
    truth: Mapping[str, Coding], found: Mapping[str, Events], thresholds: Sequence[float] = THRESHOLDS
) -> dict[str, Matches]:
    """Match detections to true events, for every label.

    Matches for every label on either side. Recordings are those of `truth`, indexed in name order.
    Equal scores rank by length, longest first, and then by recording and time, so input order never matters.
    Where a behaviour's truth holds points, points on both sides count as bouts of POINT_S.
    """
    names = sorted(truth)
    real, real_in, _ = _in_coded_time([(truth[name].events, truth[name]) for name in names])
    guesses, guess_in, excused = _in_coded_time(
        [(found.get(name, Events.of()), truth[name]) for name in names]
    )

    matches = {}
    for label in np.union1d(real.labels, guesses.labels).tolist():
        is_real, rows = real.labels == label, np.flatnonzero(guesses.labels == label)
        spans = guesses.spans[rows]
        rows = rows[np.lexsort((spans[:, 0], guess_in[rows], -lengths(spans), -guesses.scores[rows]))]
        targets, ranked = real[is_real], guesses[rows]
        if targets.is_point.any():
            targets, ranked = targets.widened(), ranked.widened()
        hits = _claim(ranked.spans, guess_in[rows], targets.spans, real_in[is_real], thresholds)
        outcomes = np.where(hits, HIT, np.where(excused[rows], DROPPED, MISS)).astype(np.int8)
        truths = np.bincount(real_in[is_real], minlength=len(names))
        coded = np.array([_is_coded(truth[name], label) for name in names], bool)
        matches[label] = Matches(guess_in[rows], ranked.scores, outcomes, truths, coded)
    return matches


def average_precision(matches: Matches, resamples: Resamples | None = None) -> np.ndarray:
    """Average precision, as (resamples, thresholds). It is undefined without true events."""
    areas = np.array([precision_recall(matches, column)[0].sum() for column in range(len(matches.outcomes))])
    exact = ratio(areas, matches.truths.sum())[None]
    if resamples is None:
        return exact
    areas = np.column_stack([_resampled_area(matches, outcomes, resamples) for outcomes in matches.outcomes])
    coarse = ratio(areas, resamples.total(matches.truths)[:, None])
    return (exact + (coarse - coarse[0])).clip(0, 1)


def precision_recall(matches: Matches, column: int) -> tuple[np.ndarray, np.ndarray]:
    """The interpolated curve whose area is the AP at one threshold."""
    outcomes = matches.outcomes[column]
    ranks = np.flatnonzero(outcomes[outcomes != DROPPED] == HIT) + 1
    found = np.arange(1, len(ranks) + 1)
    return _envelope(found / ranks), found / max(matches.truths.sum(), 1)


def _resampled_area(matches: Matches, outcomes: np.ndarray, resamples: Resamples) -> np.ndarray:
    """The area under each resample's curve, in hits. A long curve is read at _RESAMPLED_POINTS of its hits.

    So a resample costs the same however many detections there are, and only its change from the data is used.
    """
    hits, count = np.flatnonzero(outcomes == HIT), len(matches.truths)
    points = min(len(hits), _RESAMPLED_POINTS)
    ends = hits[np.arange(1, points + 1) * len(hits) // max(points, 1) - 1]

    def up_to_each_point(outcome: int) -> np.ndarray:
        ranks = np.flatnonzero(outcomes == outcome)
        cells = matches.recordings[ranks] * (points + 1) + ends.searchsorted(ranks)
        table = np.bincount(cells, minlength=count * (points + 1)).reshape(count, points + 1)
        return resamples.total(table[:, :points].cumsum(axis=1))

    found, missed = up_to_each_point(HIT), up_to_each_point(MISS)
    return (_envelope(found / (found + missed).clip(min=1)) * np.diff(found, prepend=0)).sum(axis=1)


def _envelope(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def _is_coded(coding: Coding, label: str) -> bool:
    uncoded = coding.ignored(label)
    return not len(uncoded) or len(complement(uncoded, 0, coding.duration or np.inf)) > 0


def _in_coded_time(recordings: Sequence[tuple[Events, Coding]]) -> tuple[Events, np.ndarray, np.ndarray]:
    """All events trimmed to coded time, with each one's recording and whether it lay mostly outside."""
    parts, owners, outside = [], [], [np.zeros(0, bool)]
    for owner, (events, coding) in enumerate(recordings):
        for group in by_uncoded_time(events, coding):
            kept, uncoded = group.events, np.zeros(len(group.events), bool)
            if len(group.ignore):
                spans, left = trimmed(kept.spans, group.ignore)
                uncoded = (seconds_within(kept.spans, group.ignore) > lengths(kept.spans) / 2)[left]
                kept = replace(kept, spans=spans)[left]
            parts.append(kept)
            owners.append(owner)
            outside.append(uncoded)
    return (
        Events.join(parts),
        np.repeat(np.array(owners, int), list(map(len, parts))),
        np.concatenate(outside),
    )


def _claim(
    ranked: np.ndarray,
    ranked_in: np.ndarray,
    real: np.ndarray,
    real_in: np.ndarray,
    thresholds: Sequence[float],
) -> np.ndarray:
    """(thresholds, detections): whether each detection claims a truth."""
    hits = np.zeros((len(thresholds), len(ranked)), bool)
    if not len(ranked) or not len(real):
        return hits
    # Recordings are laid end to end only to find the pairs; overlaps use the times as given.
    gap = np.ptp(np.r_[ranked, real]) + 1
    guess, target = overlapping_pairs(ranked + gap * ranked_in[:, None], real + gap * real_in[:, None])
    overlap = iou(ranked[guess], real[target])
    # Of two truths with equal overlap the later is claimed, as ActivityNet's evaluator does for sorted truth.
    order = np.lexsort((-real[target, 1], -real[target, 0], -overlap, guess))
    guess, target, overlap = guess[order], target[order], overlap[order]
    for row, threshold in enumerate(thresholds):
        close = overlap >= threshold
        claims: dict[int, int] = {}
        satisfied = -1
        for one, other in zip(guess[close].tolist(), target[close].tolist(), strict=True):
            if one != satisfied and other not in claims:
                claims[other] = satisfied = one
        hits[row, list(claims.values())] = True
    return hits
