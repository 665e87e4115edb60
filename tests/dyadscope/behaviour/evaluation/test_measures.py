import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from dyadscope.behaviour.evaluation.agreement import Agreement
from dyadscope.behaviour.evaluation.measures import measure
from dyadscope.behaviour.evaluation.scoring import Scoring
from dyadscope.behaviour.export.review import review_rows
from dyadscope.behaviour.study import Recording
from dyadscope.events import Coding, Events
from dyadscope.io.storage import to_json
from dyadscope.spans import as_spans, runs


def agreement_figures(*arguments):
    return Agreement(*arguments).metrics()


def coding(spans, ignore=()):
    return Coding(Events.of("a", spans), as_spans(ignore))


def from_bins(active, ignore=()):
    return coding(runs(np.asarray(active, dtype=bool)) / 10, ignore)


def test_measures_count_codable_time_only():
    found = measure(coding([[5, 8], [14, 16], [18, 20], [30, 31], [40, 45]], [[0, 10], [20, 30]]), 50, "a")
    assert found == pytest.approx((30, 3, 10, 1 / 3, 6, 10 / 3, 4))


def test_zero_is_distinct_from_missing():
    nan = math.nan
    np.testing.assert_equal(measure(coding([]), 60, "a"), (60, 0, 0, 0, 0, nan, nan))
    np.testing.assert_equal(measure(coding([[1, 2]], [[0, 60]]), 60, "a"), (0, *[nan] * 6))
    np.testing.assert_equal(measure(coding([[3, 3]]), 60, "a", is_point=True), (60, 1, nan, nan, 1, nan, 3))


BINS = st.lists(st.booleans(), min_size=60, max_size=60).map(np.array)


@settings(max_examples=30)
@given(BINS, BINS, BINS, st.booleans())
def test_what_is_entered_in_uncoded_time_changes_no_rate_or_agreement(first, second, noise, as_points):
    hidden = np.isin(np.arange(60) // 10, [0, 3])
    ignore = runs(hidden) / 10

    def figures(one, other):
        reference, compared = from_bins(one, ignore), from_bins(other)
        if as_points:
            times = [np.flatnonzero(side).repeat(2) / 10 for side in (one, other)]
            reference, compared = coding(times[0], ignore), coding(times[1])
        recordings = [Recording("r", "r", 6, reference)]
        return to_json(
            [measure(reference, 6, "a", as_points), agreement_figures(recordings, {"r": compared}, ["a"])]
        )

    assert figures(first, second) == figures(np.where(hidden, noise, first), np.where(hidden, ~noise, second))


def test_events_in_uncoded_time_change_no_average_precision():
    def ap(extra):
        truth = Recording("r", "r", 60, coding([[1, 3], [5, 9], *extra], [[20, 40]]))
        found = Events.of(
            "a", [[1, 3], [11, 12], *np.add(extra, 5).tolist()], [0.5, 0.4, *[0.9] * len(extra)]
        )
        return Scoring([truth], {"r": Coding(found)}).ap([0.5])["mAP"]["0.5"].value

    assert ap([]) == ap([[21, 23], [30, 31]]) == 0.5


def test_pooled_kappa_agrees_with_scikit_learn_and_a_second_coder_shares_the_spans():
    rng = np.random.default_rng(0)
    first = rng.random((4, 40)).repeat(5, axis=1) < 0.3
    model, second = (first ^ (rng.random(first.shape) < rate) for rate in (0.2, 0.05))
    recordings = [
        Recording(
            f"r{row}",
            f"c{row}",
            20,
            from_bins(first[row], [[0, 2]]),
            from_bins(second[row], [[15, 20]]) if row else None,
            covariates={"sex": "FfMM"[row]},
        )
        for row in range(4)
    ]
    found = agreement_figures(
        recordings, {f"r{row}": from_bins(model[row]) for row in range(4)}, ["a", "never"]
    )

    def kappa(other, rows, bins):
        return pytest.approx(cohen_kappa_score(first[rows, bins].ravel(), other[rows, bins].ravel()))

    assert found["behaviours"]["a"]["time_kappa"].value == kappa(model, np.s_[:], np.s_[20:])
    assert found["second_coder"]["other"]["a"]["time_kappa"].value == kappa(model, np.s_[1:], np.s_[20:150])
    assert found["second_coder"]["human"]["a"]["time_kappa"].value == kappa(second, np.s_[1:], np.s_[20:150])
    assert found["by_covariate"]["sex"]["F"]["a"]["time_kappa"].value == kappa(model, np.s_[:2], np.s_[20:])
    assert math.isnan(found["behaviours"]["never"]["time_kappa"].value)


def test_intervals_resample_children_and_not_recordings():
    recordings = [Recording(name, "one child", 10, coding([[1, 4]])) for name in "xy"]
    kappa = agreement_figures(recordings, {"x": coding([[1, 4]]), "y": coding([[2, 6]])}, ["a"])[
        "behaviours"
    ]["a"]["time_kappa"]
    assert 0 < kappa.value < 1 and math.isnan(kappa.low)


def test_the_likeliest_mistakes_are_reviewed_first_and_once():
    bouts = Events.of("a", [[0, 2], [4, 6]], [0.97, 0.6])
    detections = Events.of("a", [[0, 2], [4, 6], [8, 9], [8.1, 9], [12, 13]], [0.9, 0.6, 0.45, 0.3, 0.02])
    assert list(review_rows(bouts, detections, offset=100)) == [
        [1, "a", 108, 109, 0.45, "left out, but possible"],
        [2, "a", 104, 106, 0.6, "entered, but doubtful"],
    ]
