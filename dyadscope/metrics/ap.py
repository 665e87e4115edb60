"""Average precision of ranked detections, by ActivityNet's rules.

Detections are taken by falling score, and each claims the unclaimed truth that it overlaps most, if the
t-IoU reaches the threshold. An unmatched detection that lies mostly in uncoded time is dropped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dyadscope.behaviour.events import Coding, Events
from dyadscope.spans import iou, lengths, overlapping_pairs, seconds_within

THRESHOLDS = (0.1, 0.3, 0.5, 0.7)
HIT, MISS, DROPPED = 1, 0, -1


@dataclass(frozen=True)
class Matches:
    """One behaviour's detections, in rank order."""

    recordings: np.ndarray  # (detections,) index of each one's recording
    scores: np.ndarray  # (detections,)
    outcomes: np.ndarray  # (thresholds, detections) HIT, MISS or DROPPED
    truths: np.ndarray  # (recordings,) how many events each holds


def match(
    truth: Mapping[str, Coding], found: Mapping[str, Events], thresholds: Sequence[float] = THRESHOLDS
) -> dict[str, Matches]:
    """Matches for every label on either side. Recordings are those of `truth`, indexed in name order.

    Equal scores rank by length, longest first, and then by recording and time, so input order never matters.
    Where a behaviour's truth holds points, points on both sides count as bouts of POINT_S.
    """
    names = sorted(truth)
    real, real_in = _pooled([truth[name].coded_events() for name in names])
    parts = [_in_coded_time(found.get(name, Events.of()), truth[name].ignore) for name in names]
    guesses, guess_in = _pooled([events for events, _ in parts])
    excused = np.concatenate([np.zeros(0, bool), *(uncoded for _, uncoded in parts)])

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
        matches[label] = Matches(
            guess_in[rows], ranked.scores, outcomes, np.bincount(real_in[is_real], minlength=len(names))
        )
    return matches


def average_precision(matches: Matches, weights: np.ndarray | None = None) -> np.ndarray:
    """(resamples, thresholds), for `weights` of shape (resamples, recordings). Undefined without truth."""
    weights = np.ones((1, len(matches.truths))) if weights is None else weights
    truths = weights @ matches.truths
    areas = np.zeros((len(weights), len(matches.outcomes)))
    for column, outcomes in enumerate(matches.outcomes):
        counted = outcomes != DROPPED
        recordings, hits = matches.recordings[counted], outcomes[counted] == HIT
        last = hits.nonzero()[0][-1] + 1 if hits.any() else 0
        recordings, hits = recordings[:last], hits[:last]
        # Precision peaks at hits, so misses matter only for how many come before each.
        hit_in, missed_in, misses_before = recordings[hits], recordings[~hits], np.cumsum(~hits)[hits]
        for row, weight in enumerate(weights):
            gains = weight[hit_in]
            found, missed = np.cumsum(gains), np.r_[0, np.cumsum(weight[missed_in])][misses_before]
            areas[row, column] = _envelope(found / (found + missed).clip(min=1e-12)) @ gains
    return areas / np.where(truths > 0, truths, np.nan)[:, None]


def precision_recall(matches: Matches, column: int) -> tuple[np.ndarray, np.ndarray]:
    """The interpolated curve whose area is the AP at one threshold."""
    outcomes = matches.outcomes[column]
    ranks = np.flatnonzero(outcomes[outcomes != DROPPED] == HIT) + 1
    found = np.arange(1, len(ranks) + 1)
    return _envelope(found / ranks), found / max(matches.truths.sum(), 1)


def _envelope(precision: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(precision[::-1])[::-1]


def _pooled(parts: list[Events]) -> tuple[Events, np.ndarray]:
    return Events.join(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts]).astype(int)


def _in_coded_time(found: Events, ignore: np.ndarray) -> tuple[Events, np.ndarray]:
    """The detections trimmed as the truth is, and whether each lay mostly in uncoded time."""
    if not len(ignore):
        return found, np.zeros(len(found), bool)
    numbered = Coding(replace(found, scores=np.arange(len(found))), ignore).coded_events()
    whole = found[numbered.scores]
    return replace(whole, spans=numbered.spans), seconds_within(whole.spans, ignore) > lengths(
        whole.spans
    ) / 2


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
