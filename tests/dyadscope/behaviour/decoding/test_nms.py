import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyadscope.behaviour.decoding.nms import suppress
from dyadscope.behaviour.decoding.proposals import positive_runs, vote


def one_at_a_time(spans, scores, method, strength, floor):
    waiting, result = {row: score for row, score in enumerate(scores) if score > floor}, np.zeros(len(scores))
    while waiting:
        best = max(waiting, key=waiting.get)
        result[best] = waiting.pop(best)
        for other in list(waiting):
            (a, b), (c, d) = spans[best], spans[other]
            overlap = max(0, min(b, d) - max(a, c)) / (max(b, d) - min(a, c))
            if method == "gaussian":
                waiting[other] *= math.exp(-(overlap**2) / strength)
            elif overlap > strength:
                waiting[other] *= 0 if method == "hard" else 1 - overlap
            if waiting[other] <= floor:
                del waiting[other]
    return result


@pytest.mark.parametrize("method", ["hard", "linear", "gaussian"])
@given(seed=st.integers(0, 10**6), count=st.integers(0, 40), strength=st.floats(0.1, 0.9))
def test_rounds_equal_the_textbook_loop(method, seed, count, strength):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0, 20, count)
    spans, scores = (
        np.column_stack([starts, starts + rng.uniform(0.1, 6, count)]),
        rng.uniform(0.06, 1, count),
    )
    expected = one_at_a_time(spans, scores, method, strength, 0.05)
    np.testing.assert_allclose(suppress(spans, scores, method, strength, 0.05), expected)


@pytest.mark.parametrize("method", ["hard", "linear"])
@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(1, 6), st.sampled_from([0.04, 0.5, 1])), max_size=12)
)
def test_repeated_spans_tied_scores_and_overlaps_at_the_threshold(method, rows):
    starts, seconds, scores = np.array(sorted(rows), dtype=float).reshape(-1, 3).T
    spans = np.column_stack([starts, starts + seconds])
    expected = one_at_a_time(spans, scores, method, 0.5, 0.05)
    np.testing.assert_allclose(suppress(spans, scores, method, 0.5, 0.05), expected)


def test_equal_scores_go_to_the_earlier_span_in_any_order():
    spans = np.array([[1.0, 5], [0, 4]])
    assert suppress(spans, np.ones(2), "hard", 0.5, 0).tolist() == [0, 1]
    assert suppress(spans[::-1], np.ones(2), "hard", 0.5, 0).tolist() == [1, 0]


def test_voting_averages_those_that_agree_and_leaves_the_rest():
    spans, scores = np.array([[0.0, 10], [2, 12], [30, 34]]), np.array([0.6, 0.2, 0.5])
    voted, _ = vote(spans, scores, 0.5)
    np.testing.assert_allclose(voted, [[0.5, 10.5], [0.5, 10.5], [30, 34]])


def test_a_very_long_bout_leaves_few_candidates():
    spans = np.array([0, 20_000]) + np.random.default_rng(0).normal(0, 200, (20_000, 2))
    assert 1 <= len(vote(spans, np.full(len(spans), 0.9), 0.5)[0]) < 20


def test_runs_of_positive_steps_reach_the_edges_of_their_steps():
    spans, scores = positive_runs(np.array([0.9, 0.7, 0.1, 0.4]), 0.4)
    assert spans.tolist() == [[-0.5, 1.5], [2.5, 3.5]]
    assert scores == pytest.approx([0.8, 0.4])
