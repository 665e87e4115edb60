import numpy as np
import pytest

from dyadscope.gaze.evaluation.voting import fit_slope, sigmoid, vote


@pytest.mark.parametrize(
    ("log_odds", "majority", "mean"),
    [
        ([0.1, 0.1, -90], True, False),
        ([-0.1, -0.1, 90], False, True),
        ([3, -1], True, True),
        ([-3, 1], False, False),
    ],
)
def test_the_majority_decides_and_a_tie_goes_to_the_mean(log_odds, majority, mean):
    assert (vote(np.array(log_odds), "majority") > 0, vote(np.array(log_odds), "mean") > 0) == (
        majority,
        mean,
    )


@pytest.mark.parametrize("scale", [0.01, 300])
def test_calibration_recovers_true_probabilities(scale):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 1.5, 4000)
    labels = rng.random(4000) < sigmoid(log_odds)
    assert fit_slope(dict(enumerate(scale * log_odds)), dict(enumerate(labels))) * scale == pytest.approx(
        1, rel=0.1
    )


def test_a_few_validation_people_give_no_certainty():
    right = fit_slope({"a": 1.0, "b": -1.0}, {"a": True, "b": False})
    wrong = fit_slope({"a": 1.0, "b": -1.0}, {"a": False, "b": True})
    assert 0.5 < sigmoid(wrong) < 0.7 < sigmoid(right) < 0.99
