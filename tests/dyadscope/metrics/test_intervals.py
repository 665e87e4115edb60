import numpy as np
import pytest
from scipy import stats

from dyadscope.metrics.intervals import MIN_PEOPLE, Resamples
from dyadscope.metrics.rates import rates, ratio


def mean_of(values, people):
    resamples = Resamples(people)
    return resamples.estimate(resamples.total(values) / resamples.total(np.ones(len(values))))


def test_repeating_a_persons_rows_does_not_narrow_the_interval():
    once, often = (mean_of(np.arange(8.0).repeat(n), np.arange(8).repeat(n)) for n in (1, 10))
    assert often == pytest.approx(once)
    assert once.low < once.value == 3.5 < once.high


def test_a_mean_gets_about_students_interval():
    values = stats.norm.ppf((np.arange(12) + 0.5) / 12)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert mean_of(values, np.arange(12))[1:] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("people", range(1, MIN_PEOPLE))
def test_too_few_people_give_no_interval(people):
    np.testing.assert_equal(mean_of(np.arange(12.0), np.arange(12) % people), (5.5, np.nan, np.nan))


def test_a_figure_that_two_of_many_people_carry_gets_no_interval():
    resamples, true = Resamples(np.arange(30)), np.r_[4.0, 6, np.zeros(28)]
    sensitivity = resamples.estimate(ratio(resamples.total(true.clip(max=3)), resamples.total(true)))
    np.testing.assert_equal(sensitivity, (0.6, np.nan, np.nan))


@pytest.mark.parametrize("people", [6, 10, 30])
def test_intervals_of_kappa_hold_the_truth_nine_times_in_ten(people):
    rng = np.random.default_rng(0)

    def tables(count):
        share, found, rejected = rng.beta([3, 12, 25], [7, 2.5, 2], (count, 3)).T
        outcomes = share * found, (1 - share) * (1 - rejected), (1 - share) * rejected, share * (1 - found)
        return np.column_stack(outcomes) * rng.uniform(1200, 2400, (count, 1))

    truth, resamples = rates(tables(200_000).sum(axis=0))["kappa"], Resamples(np.arange(people))
    found = [resamples.estimate(rates(resamples.total(tables(people)))["kappa"]) for _ in range(1000)]
    assert 0.9 <= np.mean([one.low <= truth <= one.high for one in found]) <= 0.97
