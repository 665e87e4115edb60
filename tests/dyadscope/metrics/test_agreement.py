import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from dyadscope.metrics.agreement import bland_altman, icc, matched_onsets
from dyadscope.metrics.intervals import Resamples


def test_icc_and_its_resamples_agree_with_pingouin():
    rng = np.random.default_rng(0)
    first = rng.gamma(4, 10, 12)
    second = 0.9 * first + rng.normal(8, 6, 12)
    resamples = Resamples([f"child{index // 2}" for index in range(12)])
    for counts, ours in zip(resamples.weights[:3].astype(int), icc(first, second, resamples), strict=False):
        scores = np.repeat([first, second], counts, axis=1)
        coder, recording = np.indices(scores.shape).reshape(2, -1)
        frame = pd.DataFrame({"coder": coder, "recording": recording, "score": scores.ravel()})
        theirs = pingouin.intraclass_corr(frame, "recording", "coder", "score")["ICC"][1]  # two-way, absolute
        assert ours == pytest.approx(theirs, abs=1e-9)


def test_icc_is_undefined_without_spread():
    assert np.isnan(icc(np.full(3, 0.1), np.full(3, 0.1), Resamples(list("abc")))).all()
    assert np.isnan(icc(np.ones(1), np.zeros(1), Resamples(["a"])))


def test_limits_of_agreement():
    found = bland_altman(np.array([10.0, 20, 30]), np.array([11.0, 23, 35]), Resamples(list("abc")))
    assert [value[0] for value in found.values()] == pytest.approx([3, 3 - 3.92, 3 + 3.92])


ONSETS = st.lists(st.integers(0, 60), min_size=1, max_size=12).map(lambda ticks: np.sort(ticks) / 4)


@given(ONSETS, ONSETS)
def test_as_many_onsets_are_matched_as_can_be(first, second):
    best = (maximum_bipartite_matching(csr_array(np.abs(first[:, None] - second) <= 0.5)) >= 0).sum()
    assert matched_onsets(first, second, 0.5).sum() == best
