"""A small correction to a model's outputs in one recording, fitted to the time that a person reviewed."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from dyadscope.behaviour.decoding.step_outputs import StepOutputs

_WIDTH = 32  # of a sketch
# The penalty, in seconds of reviewed time, and how freely each kind of term may move beside the constant.
_RIDGE_S = 4.0
_LOGITS, _FEATURES, _DRIFT = 0.07, 2.5, 2.0
_KNOT_S, _MOST_KNOTS = 60.0, 16
_MOST_STEPS = 3000  # that are fitted, so that an answer takes no longer as a review goes on
_ROUNDS = 6
_CHUNK = 4096


def sketch(features: np.ndarray) -> np.ndarray:
    """(steps, up to 32): a recording's standardised features, or a fixed random projection of them."""
    channels, sample = features.shape[1], features[:: -(-len(features) // _CHUNK)].astype(np.float32)
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    scale = 1 / np.where(spread > 1e-6, spread, np.inf)
    matrix = np.eye(channels, min(channels, _WIDTH), dtype=np.float32)
    if channels > _WIDTH:
        matrix = np.random.default_rng(0).standard_normal(matrix.shape, np.float32) / _WIDTH**0.5
    parts = np.split(features, range(_CHUNK, len(features), _CHUNK))
    projected = np.vstack([((part - mean) * scale).clip(-4, 4) @ matrix for part in parts])
    return (projected / channels**0.5).astype(np.float16)


def fit_shifts(
    outputs: StepOutputs, features: np.ndarray | None, truth: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """(steps, behaviours): what a ridge-penalised logistic regression adds to the model's logits.

    `truth` and `known` have that shape too. The terms are a constant, every behaviour's logit,
    the `sketch` of the features, and a slow drift.
    """
    logits, rows = _logit(outputs.presence), np.flatnonzero(known.any(axis=1))
    if not len(rows):
        return np.zeros_like(logits)
    knots = min(int(outputs.duration / _KNOT_S) + 1, _MOST_KNOTS)
    places = np.linspace(0, knots, len(logits), dtype=np.float32)[:, None]
    drift = (1 - abs(places - np.arange(knots + 1, dtype=np.float32))).clip(0)
    terms = [np.ones_like(places), _LOGITS * logits, _DRIFT * drift]
    design = np.hstack(terms if features is None else [*terms, _FEATURES * features.astype(np.float32)])

    every = -(-len(rows) // _MOST_STEPS)
    rows = rows[::every]
    x, offsets, wanted = design[rows].astype(float), logits[rows].T, truth[rows].T
    seconds, ridge = known[rows].T * every * outputs.grid.step_s, _RIDGE_S * np.eye(x.shape[1])
    weights = np.zeros((len(offsets), x.shape[1]))
    for _ in range(_ROUNDS):
        fitted = offsets + weights @ x.T
        # Jaakkola and Jordan's bound, since Newton's steps overshoot where the model is sure and wrong.
        size = abs(fitted).clip(1e-3)
        curvature = np.stack([(x.T * own) @ x for own in seconds * np.tanh(size / 2) / (2 * size)]) + ridge
        gradient = (seconds * (wanted - expit(fitted))) @ x - _RIDGE_S * weights
        weights += np.linalg.solve(curvature, gradient[..., None])[..., 0]
    return design @ weights.T.astype(np.float32)


def shifted(outputs: StepOutputs, shifts: np.ndarray, by_score: Collection[str]) -> StepOutputs:
    """The outputs with the shifts added. Behaviours `by_score` are decoded from their detections' scores."""

    def moved(values: np.ndarray, by: np.ndarray) -> np.ndarray:
        return np.where(by == 0, values, expit(_logit(values) + by))

    scores = outputs.scores
    if scores is not None and by_score:
        scores = moved(scores, shifts * np.isin(outputs.behaviours, [*by_score]))
    return replace(outputs, presence=moved(outputs.presence, shifts), scores=scores)


def _logit(probabilities: np.ndarray) -> np.ndarray:
    return logit(probabilities.astype(np.float32).clip(1e-4, 1 - 1e-4))
