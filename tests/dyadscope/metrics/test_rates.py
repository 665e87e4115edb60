import numpy as np
import pytest
from sklearn import metrics

from dyadscope.metrics.rates import count_outcomes, rates


def test_rates_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth = rng.random(200) < 0.3
    said = truth ^ (rng.random(200) < 0.2)
    ours = rates(count_outcomes(truth, said))
    assert ours["sensitivity"] == pytest.approx(metrics.recall_score(truth, said))
    assert ours["specificity"] == pytest.approx(metrics.recall_score(~truth, ~said))
    assert ours["precision"] == pytest.approx(metrics.precision_score(truth, said))
    assert ours["f1"] == pytest.approx(metrics.f1_score(truth, said))
    assert ours["macro_f1"] == pytest.approx(metrics.f1_score(truth, said, average="macro"))
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(truth, said))
    assert ours["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, said))


def test_without_positives_sensitivity_is_undefined():
    figures = rates(count_outcomes(np.zeros(5, bool), np.zeros(5, bool)))
    assert np.isnan([figures[key] for key in ("sensitivity", "precision", "f1")]).all()
    assert figures["specificity"] == 1
