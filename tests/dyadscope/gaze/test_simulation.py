from collections import Counter

import numpy as np
import pytest

from dyadscope.gaze import simulation
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.preprocessing.regions import REGIONS


def time_spent(chain):
    return np.linalg.matrix_power(chain, 4096)[0]


def test_the_study_has_the_papers_groups(cli, tmp_path):
    cli("simulate", "fxs", tmp_path / "study", "--seconds", 4)
    study = load_study(tmp_path / "study")
    assert Counter(person.group for person in study.participants.values()) == {
        "DD": 19,
        "FXS-F": 19,
        "FXS-M": 32,
    }
    assert study.simulated and [case.name for case in study.cases] == ["FXS-F", "FXS-M"]


def test_groups_follow_the_papers_patterns():
    chains = simulation.transitions(np.array(list(simulation.PAPER.values()), float))
    flows = np.array([time_spent(chain)[:, None] * chain * (1 - np.eye(6)) for chain in chains])
    assert np.diff([time_spent(chain)[0] for chain in chains]).min() > 0  # time off the face
    assert np.diff(flows[:, 1:, 1:].sum((1, 2))).max() < 0  # moves within the face
    assert flows[:, REGIONS.index("nose"), REGIONS.index("mouth")].argmax() == 2


def test_the_order_cohort_differs_in_nothing_else():
    one, other = simulation.transitions(np.add(list(simulation.ORDER_ONLY.values()), [1, -1, 2, 1, 0]))
    assert time_spent(one) == pytest.approx(time_spent(other))
    assert np.diag(one) == pytest.approx(np.diag(other))
    assert not np.allclose(one, other)


def test_every_person_has_a_valid_chain():
    chains = simulation.transitions(np.random.default_rng(0).normal(0, 3, (2000, 5)))
    assert chains.min() > 0 and chains.sum(2) == pytest.approx(1)
