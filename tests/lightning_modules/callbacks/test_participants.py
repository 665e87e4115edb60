import math

import pytest
import torch
from sklearn import metrics

from lightning_modules.callbacks.participants import ParticipantScores


def participant_figures(*values):
    scores = ParticipantScores()
    scores.update(*values)
    return {name: value.item() for name, value in scores.compute().items()}


@pytest.mark.parametrize("scale", [0.1, 1, 500])  # scores that pass for probabilities, and that saturate
def test_figures_equal_scikit_learns(scale):
    scores = scale * torch.tensor([3.0, 2, 2, 1, 0.5, 0, 0, 4], dtype=torch.float64)
    truth = torch.tensor([1, 1, 0, 0, 1, 0, 1, 0])
    figures = participant_figures(scores, truth)
    scores, truth, said = scores.numpy(), truth.numpy(), scores.numpy() > 0
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert figures["accuracy"] == metrics.accuracy_score(truth, said)
    assert figures["sensitivity"] == metrics.recall_score(truth, said)
    assert figures["specificity"] == metrics.recall_score(truth, said, pos_label=0)
    assert figures["precision"] == metrics.precision_score(truth, said)
    assert figures["f1"] == pytest.approx(metrics.f1_score(truth, said))


def test_a_childs_visits_weigh_as_one_recording():
    scores, truth = torch.tensor([2.0, -1, 1, -2], dtype=torch.float64), torch.tensor([1, 1, 0, 0])
    visits, weights = [0, 1, 1, 2, 3], torch.tensor([1, 0.5, 0.5, 1, 1], dtype=torch.float64)
    once = participant_figures(scores, truth)
    assert participant_figures(scores[visits], truth[visits], weights) == pytest.approx(once)


def test_figures_with_no_case_are_undefined():
    figures = participant_figures(torch.tensor([-1.0, -2.0]), torch.tensor([0, 0]))
    assert all(math.isnan(figures[name]) for name in ("auc", "sensitivity", "precision"))
    assert figures["specificity"] == 1
