import numpy as np
import pytest
from gaze_studies import looks, noise
from hmmlearn.hmm import CategoricalHMM

from dyadscope.gaze.evaluation.baselines import BASELINES, TrainingData, forward_log_likelihood
from dyadscope.gaze.preprocessing.encoding import Encoded, Encoding
from dyadscope.gaze.preprocessing.windows import Windows


def test_the_forward_algorithm_equals_hmmlearns():
    rng = np.random.default_rng(0)
    model = CategoricalHMM(3, n_features=4)
    model.startprob_, model.transmat_ = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(3), 3)
    model.emissionprob_ = rng.dirichlet(np.ones(4), 3)
    people = {
        steps: Encoded(np.eye(4)[rng.integers(4, size=steps)], np.ones(steps, bool)) for steps in (30, 4)
    }
    windows = Windows(people, 10)
    ours = forward_log_likelihood(
        windows, model.startprob_, model.transmat_, windows.values @ np.log(model.emissionprob_).T
    )
    pieces = zip(*windows.take(np.arange(len(windows))), strict=True)
    assert ours == pytest.approx(
        [model.score(values[:length].argmax(1)[:, None]) for values, length in pieces]
    )


def movement(seed, is_case, steps):
    values, usable = noise(steps, seed=seed)
    return Encoded(values * [1, 1, 0] + is_case * np.array([1, 0, 0]), usable)  # the last channel is constant


def regions(seed, is_case, steps):
    """The controls never visit the last region."""
    sequence = looks(np.random.default_rng(seed).integers(2 + is_case, size=steps), ("a", "b", "c"))
    return Encoding.fit([sequence], ["regions"]).apply(sequence)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(("make", "region_channels"), [(movement, 0), (regions, 5)])
def test_each_baseline_tells_new_people_apart(name, make, region_channels):
    labels = np.array([False, False, False, True, True])
    train = Windows({seed: make(seed, label, 200) for seed, label in enumerate(labels)}, 25)
    score = BASELINES[name](TrainingData(train, labels, region_channels, np.random.default_rng(0)))
    test = Windows({"td": make(8, False, 60), "case": make(9, True, 60), "short": make(10, True, 15)}, 25)
    assert [score(test)[own].mean() > 0 for _, own in test.by_person()] == [False, True, True]
