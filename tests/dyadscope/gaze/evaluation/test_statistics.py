import math

import numpy as np
import pytest

from dyadscope.gaze.evaluation.statistics import approximate_entropy, transition_counts


def by_definition(symbols, m):
    def phi(m):
        windows = [
            symbols[at : at + m] for at in range(len(symbols) - m + 1) if min(symbols[at : at + m]) >= 0
        ]
        return sum(math.log(windows.count(window) / len(windows)) for window in windows) / len(windows)

    return phi(m) - phi(m + 1)


@pytest.mark.parametrize("lost", [0, 0.05])
def test_entropy_equals_its_definition(lost):
    rng = np.random.default_rng(0)
    symbols = np.where(rng.random(300) < lost, -1, np.repeat(rng.integers(6, size=100), 3))
    expected = [by_definition(symbols.tolist(), m) for m in range(1, 9)]
    assert approximate_entropy(symbols, 8) == pytest.approx(expected, abs=1e-12)


def test_entropy_is_undefined_without_a_whole_window():
    assert np.isnan(approximate_entropy(np.array([0, 1, 0, -1, 1]), 4)).tolist() == [False, False, True, True]


def test_no_transition_crosses_a_gap():
    assert transition_counts(np.array([0, 0, 1, -1, 0, -2, 1]), 2).tolist() == [[1, 1], [0, 0]]
