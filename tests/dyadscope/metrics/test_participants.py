import math

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binomtest
from sklearn.metrics import brier_score_loss, roc_auc_score

from dyadscope.metrics.participants import Verdicts

LABELS = {f"p{number}": number % 2 == 1 for number in range(30)}


def one_split(seed):
    rng = np.random.default_rng(seed)
    return {name: round(0.25 * label + 0.75 * rng.random(), 1) for name, label in LABELS.items()}


def test_figures_equal_scikit_learns_with_auc_taken_within_splits():
    splits, truth = [one_split(0), one_split(1)], list(LABELS.values())
    verdicts = Verdicts.of_splits(splits, LABELS)
    aucs = [roc_auc_score(truth, list(split.values())) for split in splits]
    assert verdicts.scores["auc"].value == pytest.approx(np.mean(aucs))
    assert verdicts.scores["brier"].value == pytest.approx(brier_score_loss(truth * 2, verdicts.probability))
    false, true = verdicts.roc()
    assert np.trapezoid(true, false) == pytest.approx(np.mean(aucs))


def test_testing_the_same_people_again_narrows_no_interval():
    once, often = (Verdicts.of_splits([one_split(0)] * times, LABELS).scores for times in (2, 10))
    for name in ("accuracy", "auc"):
        assert once[name].low < once[name].value < once[name].high
        assert often[name] == pytest.approx(once[name])


def test_the_roc_has_the_aucs_area_when_splits_differ_in_size_scale_and_visits():
    subjects = {name: f"c{number % 14}" for number, name in enumerate(LABELS)}
    splits = [one_split(0), {name: said / 9 for name, said in list(one_split(1).items())[:17]}]
    verdicts = Verdicts.of_splits(splits, LABELS, subjects=subjects)
    false, true = verdicts.roc()
    assert np.trapezoid(true, false) == pytest.approx(verdicts.scores["auc"].value)


def test_one_split_of_many_people_has_wilsons_interval():
    labels = {str(number): number % 2 == 1 for number in range(200)}
    split = {name: float(label == (int(name) < 160)) for name, label in labels.items()}
    accuracy = Verdicts.of_splits([split], labels).scores["accuracy"]
    assert accuracy == pytest.approx((0.8, *binomtest(160, 200).proportion_ci(method="wilson")), abs=0.004)


def test_calibration_takes_the_groups_as_equally_common():
    labels = {str(number): number < 2 for number in range(20)}
    _, observed, _ = Verdicts.of_splits([dict.fromkeys(labels, 0.5)], labels).calibration()
    assert observed[2] == pytest.approx(0.5)


def test_twins_narrow_no_interval():
    split, families = one_split(0), {f"{name}{twin}": name for name in LABELS for twin in "ab"}
    labels, twins = ({twin: values[name] for twin, name in families.items()} for values in (LABELS, split))
    alone = Verdicts.of_splits([split], LABELS).scores["accuracy"]
    assert Verdicts.of_splits([twins], labels, families).scores["accuracy"] == pytest.approx(alone)


def test_a_perfect_score_has_the_exact_interval_for_that_many_people():
    scores = Verdicts.of_splits([{name: float(label) for name, label in LABELS.items()}] * 3, LABELS).scores
    for name, people in (("accuracy", 30), ("sensitivity", 15), ("auc", 15)):
        assert scores[name][1:] == pytest.approx(binomtest(people, people).proportion_ci())


def test_figures_with_no_case_are_undefined():
    scores = Verdicts.of_splits([{"p0": 0.2, "p2": 0.4}], LABELS).scores
    assert all(math.isnan(scores[name].value) for name in ("auc", "sensitivity", "precision"))


@pytest.mark.parametrize(("each", "gain", "shared"), [(8, 0.5, 0.9), (20, 0.3, 0.95), (20, 1.0, 0.3)])
def test_the_paired_interval_holds_its_level(each, gain, shared):
    """Two models' scores are normal, correlate by `shared`, and part the groups by 1 and by 1 + `gain`."""
    rng, labels = np.random.default_rng(0), {f"p{number}": number < each for number in range(2 * each)}
    sign = np.where(list(labels.values()), 0.5, -0.5)
    truth = {
        "auc": ndtr((1 + gain) / 2**0.5) - ndtr(1 / 2**0.5),
        "accuracy": ndtr((1 + gain) / 2) - ndtr(0.5),
    }
    covered = []
    for _ in range(200):
        noise = rng.multivariate_normal([0, 0], [[1, shared], [shared, 1]], 2 * each).T
        a, b = (
            Verdicts.of_splits([dict(zip(labels, ndtr(sign * apart + own), strict=True))], labels)
            for apart, own in zip((1, 1 + gain), noise, strict=True)
        )
        pairs = a.paired_with(b)
        covered.append(
            [
                pairs[name].difference.low <= true <= pairs[name].difference.high
                for name, true in truth.items()
            ]
        )
    assert (np.mean(covered, axis=0) >= 0.93).all()
    gap = pairs["auc"].difference
    assert gap.value == pytest.approx(b.scores["auc"].value - a.scores["auc"].value)
    assert gap.high - gap.low < sum(one.high - one.low for one in pairs["auc"][:2])
