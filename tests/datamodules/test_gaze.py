from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from gaze_studies import looks

from datamodules.gaze import GazeData
from dyadscope.gaze.preprocessing.sequence import GazeSequence
from dyadscope.gaze.study import Case, GazeStudy, Participant
from dyadscope.splits import Split

LABELS = {"a": False, "b": True, "c": True, "v": False, "t": True}
SPLIT = Split(("a", "b", "c"), ("v",), ("t",))


def data_of(sequences, labels, split, subjects=None, **options):
    people = {
        name: Participant(name, "", one, subject=(subjects or {}).get(name))
        for name, one in sequences.items()
    }
    case = Case("case", "case", "control")
    return GazeData.of_split(GazeStudy(Path(), people, (case,)), case, labels, split, 0, **options)


def test_people_are_drawn_equally_and_the_groups_weigh_the_same():
    lengths = {"a": 5000, "b": 60, "c": 7, "v": 60, "t": 60}
    sequences = {name: looks([index] * lengths[name], tuple(LABELS)) for index, name in enumerate(LABELS)}
    data = data_of(sequences, LABELS, SPLIT, batch_size=16, epoch_windows=240)
    drawn, weight = Counter(), Counter()
    for batch in data.train_dataloader():
        assert batch.windows.shape[:2] == (16, 50)
        drawn.update(zip(batch.windows[:, 0].argmax(1).tolist(), batch.lengths.tolist(), strict=True))
        for label, share in zip(batch.labels.tolist(), batch.weights.tolist(), strict=True):
            weight[label] += share
    assert drawn == {(0, 50): 80, (1, 50): 80, (2, 7): 80}
    assert weight[0] == pytest.approx(weight[1])
    assert sum(len(batch.windows) for batch in data.test_dataloader()) == 11


def test_a_child_with_many_visits_is_drawn_as_often_as_any_other():
    sequences = {name: looks([index] * 60, tuple(LABELS)) for index, name in enumerate(LABELS)}
    subjects = {name: name for name in LABELS} | {"c": "b"}
    (batch,) = data_of(sequences, LABELS, SPLIT, subjects, epoch_windows=64).train_dataloader()
    drawn = Counter(batch.windows[:, 0].argmax(1).tolist())
    assert drawn[0] == drawn[1] + drawn[2] == 32 and drawn[1] and drawn[2]
    assert set(batch.weights.tolist()) == {1}


@pytest.mark.parametrize(("steps", "stride"), [(1000, 1), (3900, 6), (39_000, 10)])
def test_long_recordings_vote_with_fewer_windows_that_still_overlap(steps, stride):
    data = data_of(dict.fromkeys(LABELS, looks([0] * steps)), LABELS, SPLIT)
    assert data.windows("test").starts.tolist() == list(range(0, steps - 49, stride))


def test_normalisation_is_fitted_on_training_people_and_is_free_of_the_unit():
    def data(unit, others):
        rng = np.random.default_rng(0)
        scales = {name: unit * (1 if name in SPLIT.train else others) for name in LABELS}
        sequences = {
            name: GazeSequence(np.zeros(80), movement=scale * rng.normal(size=(80, 4)))
            for name, scale in scales.items()
        }
        return data_of(sequences, LABELS, SPLIT)

    assert data(1, 1).encoding == data(1, 1000).encoding
    assert data(1, 1).windows("train").values[:, :4].std(0) == pytest.approx(1, abs=1e-4)
    assert data(40, 1).windows("test").values == pytest.approx(data(1, 1).windows("test").values, abs=1e-5)
