"""Linear probes: how much one stream says of each behaviour, in people whom the probe has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d

from dyadscope.behaviour.inputs.novelty import folds_of, odd_steps
from dyadscope.behaviour.study import Recording
from dyadscope.features.blocks import Block
from dyadscope.metrics.rates import ratio
from dyadscope.spans import covers, lengths, seconds_within

NARROW = 100  # channels, up to which they are taken for named measures and not for an embedding
_FOLDS = 8
_ROWS = 20_000  # to fit to
_RIDGE = 0.25  # times the channels for each training event
# Of a recording's own level. The rest stays, so that a child who smiles throughout is still found to smile.
_MOST_CENTRED = 0.7
_BASELINE_BOUTS = 2  # a recording as long as this many bouts is centred half as far


class Labels:
    """The training recordings' codes, and the folds of people in which probes are cross-validated."""

    def __init__(self, recordings: Sequence[Recording], behaviours: Sequence[str]) -> None:
        self.recordings, self.behaviours = recordings, behaviours
        events = [item.coding.coded_events().widened() for item in recordings]
        self.bouts = [[own.labelled(label).spans for label in behaviours] for own in events]
        self.codable = [[item.codable(label) for label in behaviours] for item in recordings]
        seconds = [lengths(np.vstack(spans)) for spans in zip(*self.bouts, strict=True)]
        self.events = np.array(list(map(len, seconds)))
        self.median_s = np.array([np.median(own) if len(own) else 1.0 for own in seconds])
        self.folds = folds_of([item.person for item in recordings], _FOLDS)

    def within(self, index: int, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Twice (spans, behaviours): the share of each span that is in a bout, and whether it was coded."""
        shares = [seconds_within(spans, bouts) / lengths(spans) for bouts in self.bouts[index]]
        coded = [covers(codable, spans.mean(axis=1)) for codable in self.codable[index]]
        return np.column_stack(shares), np.column_stack(coded)

    @cached_property
    def by_step(self) -> tuple[np.ndarray, np.ndarray]:
        """`within`, for the model's steps of all recordings in turn."""
        parts = [
            self.within(index, item.stored.grid.spans(item.stored.steps))
            for index, item in enumerate(self.recordings)
        ]
        shares, coded = map(np.vstack, zip(*parts, strict=True))
        return shares, coded


def baseline_weight(seen_s: float, bout_s: float) -> float:
    """How far a recording's own mean is trusted as its baseline. That of a short one may be a single bout."""
    return _MOST_CENTRED * seen_s / (seen_s + _BASELINE_BOUTS * bout_s)


@dataclass(frozen=True, eq=False)
class Probe:
    """Ridge regressions from a stream's values to the behaviours."""

    centred: bool  # whether each recording's own baseline is taken away first
    weights: np.ndarray  # (channels, behaviours), fitted to everyone
    held_out: np.ndarray  # (folds, channels, behaviours), each fitted without one fold
    spread: np.ndarray  # (behaviours,) of the held-out scores
    covariance: np.ndarray  # of the standardized channels
    relevance: np.ndarray  # (channels, behaviours): the size of each one's covariance with the codes


class Sample:
    """Stored steps of one stream from all training recordings, standardized, with their codes."""

    def __init__(self, labels: Labels, blocks: Sequence[Block | None]) -> None:
        self.labels, self.blocks = labels, blocks
        stride = -(-sum(block.stored.steps for block in blocks if block) // _ROWS)
        self.seen_s, self.means = np.zeros(len(blocks)), {}
        parts = []
        for index, block in ((index, block) for index, block in enumerate(blocks) if block):
            grid, (present, values) = block.stored.grid, block.rows()
            rows = np.flatnonzero(present > 0.5)
            self.seen_s[index], rows = len(rows) * grid.step_s, rows[::stride]
            shares, coded = labels.within(index, grid.spans(len(present))[rows] + block.offset)
            own, kept = values[rows].astype(np.float32), coded.any(axis=1)
            self.means[index] = own.sum(0) / max(len(own), 1)
            parts.append((own[kept], shares[kept], coded[kept], np.full(kept.sum(), index)))
        self.values, self.shares, self.coded, self.owners = map(np.concatenate, zip(*parts, strict=True))
        count = max(len(self.values), 1)
        self.mean = (self.values.sum(0, dtype=float) / count).astype(np.float32)
        spread = np.sqrt(np.square(self.values - self.mean).sum(0) / count)
        self.scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-4 * abs(self.mean))

    def baseline(self, index: int) -> np.ndarray:
        """How far a recording's own level lies from the study's."""
        weight = baseline_weight(self.seen_s[index], self.labels.median_s.max())
        return np.float32(weight) * (self.means[index] - self.mean)

    def probe(self, centred: bool) -> Probe:
        x, folds = self.values - self.mean, self.labels.folds[self.owners]
        for index in self.means if centred else ():
            x[self.owners == index] -= self.baseline(index)
        x *= self.scale
        prevalence = np.nan_to_num(ratio((self.shares * self.coded).sum(0), self.coded.sum(0)))
        y = ((self.shares - prevalence) * self.coded).astype(np.float32)
        rows = [folds == fold for fold in range(self.labels.folds.max() + 1)]
        squares, products = (np.array([x[own].T @ other[own] for own in rows]) for other in (x, y))
        all_squares, all_products = squares.sum(0), products.sum(0)
        ridge = _RIDGE * x.shape[1] / max(self.labels.events.sum(), 1)

        def solved(square: np.ndarray, product: np.ndarray, count: int) -> np.ndarray:
            square, product = square / max(count, 1), product / max(count, 1)
            if len(square) > NARROW:
                return np.linalg.solve(
                    square + np.float32(ridge) * np.eye(len(square), dtype=np.float32), product
                )
            # Most named measures are beside the point: the weaker one's link, the more it shrinks.
            relevance = (abs(product) / (abs(product).max(0) + 1e-9)).clip(min=1e-2) ** 4
            systems = square + 2 * ridge * np.eye(len(square)) / relevance.T[:, None]
            return np.linalg.solve(systems, product.T[..., None])[..., 0].T.astype(np.float32)

        weights = solved(all_squares, all_products, len(x))
        held_out = np.array(
            [
                weights if own.all() else solved(all_squares - square, all_products - product, (~own).sum())
                for own, square, product in zip(rows, squares, products, strict=True)
            ]
        )
        spread = np.vstack([x[own] @ fold for own, fold in zip(rows, held_out, strict=True)]).std(0) + 1e-6
        return Probe(
            centred,
            self.scale[:, None] * weights,
            self.scale[:, None] * held_out,
            spread,
            all_squares / len(x),
            abs(all_products),
        )

    def correlations(self, probes: Sequence[Probe]) -> tuple[np.ndarray, np.ndarray]:
        """(probes, behaviours): of the codes with the held-out scores, which are smoothed over half a bout.

        Also gives the steps in which the stream is missing. There, its score is how often the behaviour
        then occurs.
        """
        labels, width, scores, seen = self.labels, len(self.labels.behaviours), [], []
        for index, (item, block) in enumerate(zip(labels.recordings, self.blocks, strict=True)):
            share, own = np.zeros(item.stored.steps), np.zeros((item.stored.steps, len(probes) * width))
            if block:
                weights = [probe.held_out[labels.folds[index]] for probe in probes]
                shift = [
                    (self.mean + one.centred * self.baseline(index)) @ each
                    for one, each in zip(probes, weights, strict=True)
                ]
                share, own = block.on_grid(
                    item.stored.grid, 0, item.stored.steps, np.hstack(weights), np.hstack(shift)
                )
            scores.append(own.reshape(len(own), len(probes), width))
            seen.append(share > 0)
        score, missing, (shares, coded) = np.vstack(scores), ~np.concatenate(seen), labels.by_step
        result, step_s = np.zeros((len(probes), width)), labels.recordings[0].stored.grid.step_s
        for column in np.flatnonzero(coded.any(axis=0)):
            truth, own, judged = shares[:, column], score[..., column], coded[:, column]
            if (missing & judged).any() and (~missing & judged).any():
                own[missing] = truth[missing & judged].mean() - truth[~missing & judged].mean()
            window = odd_steps(labels.median_s[column] / 2, step_s)
            own, truth = uniform_filter1d(own, window, axis=0)[judged], truth[judged] - truth[judged].mean()
            result[:, column] = np.nan_to_num(ratio(truth @ own / len(own), truth.std() * own.std(0)))
        return result, missing
