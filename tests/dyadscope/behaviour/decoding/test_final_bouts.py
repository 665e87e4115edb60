from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.decoding.calibration import tune_thresholds, untuned_decoder
from dyadscope.behaviour.decoding.detection import Decoding, detect
from dyadscope.behaviour.decoding.step_outputs import StepOutputs, combine
from dyadscope.behaviour.study import BehaviourStudy, Recording
from dyadscope.events import Coding, Events
from dyadscope.spans import as_spans, overlapping_pairs
from dyadscope.timegrid import TimeGrid

GRID = TimeGrid(fps=1, stride=1, frames=1)


def outputs(reach=1.0, **presence):
    values = np.stack(list(presence.values()), axis=1).astype(float)
    return StepOutputs(tuple(presence), GRID, len(values), values, values, np.full((*values.shape, 2), reach))


def recording(duration, ignore=(), **spans):
    events = Events.join(Events.of(label, rows) for label, rows in spans.items())
    return Recording("r", "child", duration, Coding(events, as_spans(ignore)))


def test_boundaries_are_finer_than_a_step():
    bouts = BoutDecoder(Decoding(), {"a": 0.5}).predict(outputs(0, a=[0, 0, 1, 1, 2 / 3, 0])).bouts
    assert bouts.spans.tolist() == [[2.0, 4.75]]


@pytest.mark.parametrize("source", ["presence", "detections"])
@given(seed=st.integers(0, 10**6))
def test_bouts_never_overlap_their_own_kind_or_a_rival(source, seed):
    rng = np.random.default_rng(seed)
    said = outputs(rng.uniform(0.5, 4), **{label: rng.random(40).round(1) for label in "abc"})
    decoder = BoutDecoder(
        Decoding(bouts_from=source), dict.fromkeys("abc", 0.3), exclusive_with={"a": ["b"], "b": ["a"]}
    )
    bouts = decoder.predict(said).bouts
    assert len(bouts) and bouts.spans.min() >= 0 and bouts.spans.max() <= 40
    for group in (["a", "b"], ["c"]):
        spans = bouts[np.isin(bouts.labels, group)].spans
        first, second = overlapping_pairs(spans, spans)
        assert (first == second).all()


def test_points_stay_points():
    prediction = BoutDecoder(Decoding(), {"a": 0.3}, frozenset("a")).predict(
        outputs(0.5, a=[0, 0.9, 0, 0, 0.1, 0])
    )
    assert prediction.bouts.spans.tolist() == [[1.5, 1.5]]
    assert prediction.detections.is_point.all()


def test_nothing_caps_the_detections():
    said = outputs(0.5, a=np.tile([0.9, 0, 0], 20_000))
    assert (
        len(detect(said, Decoding()))
        == len(BoutDecoder(Decoding(), {"a": 0.5}).predict(said).bouts)
        == 20_000
    )


def test_silence_gives_no_bouts():
    prediction = BoutDecoder(Decoding(), {"a": 0.5}).predict(outputs(a=np.zeros(9)))
    assert len(prediction.detections) == len(prediction.bouts) == 0


def test_exclusions_need_evidence_or_the_studys_word():
    turns = np.arange(0, 200, 10)[:, None]
    train = [recording(200, left=turns + np.array([0, 5]), right=turns + np.array([5, 10]), rare=[[1, 2]])]
    study = BehaviourStudy(Path(), tuple(train))
    assert untuned_decoder(study, train, Decoding()).exclusive_with == {"left": ["right"], "right": ["left"]}
    stated = replace(study, exclusive=(("rare", "right"),))
    assert untuned_decoder(stated, train, Decoding()).exclusive_with["rare"] == ["right"]


def test_the_threshold_follows_the_validation_labels_in_coded_time_only():
    presence = np.r_[np.tile(np.repeat([0.02, 0.3], 10), 40), np.full(2000, 0.3)]
    spans = np.arange(10, 800, 20)[:, None] + np.array([0, 10])
    validation, said = [recording(2800, ignore=[800, 2800], a=spans)], {"r": outputs(a=presence)}
    tuned = tune_thresholds(BoutDecoder(Decoding(), {"a": 0.5}), validation, said)
    assert 0.15 <= tuned.thresholds["a"] <= 0.3


def test_one_event_is_too_little_to_move_a_threshold():
    said = {"r": outputs(0.01, a=np.repeat([0.0, 0.45, 0.9, 0.0], [50, 2, 18, 50]))}
    tuned = tune_thresholds(BoutDecoder(Decoding(), {"a": 0.5}), [recording(120, a=[[50, 70]])], said)
    assert tuned.thresholds == {"a": 0.5}


def test_a_flicker_does_not_split_a_detected_bout():
    said = outputs(a=np.repeat([0, 0.9, 0.3, 0.9, 0], [5, 6, 1, 6, 5]))
    said.distances[5:18, 0] = np.column_stack([np.arange(13) + 0.5, 12.5 - np.arange(13)])
    assert BoutDecoder(Decoding(), {"a": 0.5}).predict(said).bouts.spans.tolist() == [[5, 18]]


def test_a_behaviour_absent_from_validation_keeps_its_threshold():
    tuned = tune_thresholds(
        BoutDecoder(Decoding(), {"a": 0.5}), [recording(9)], {"r": outputs(a=np.full(9, 0.6))}
    )
    assert tuned.thresholds == {"a": 0.5}


def test_a_fold_that_never_saw_a_behaviour_does_not_undo_its_exclusion():
    knows = BoutDecoder(Decoding(), {"a": 0.4, "rare": 0.5}, exclusive_with={"a": ["rare"], "rare": ["a"]})
    together = BoutDecoder.mean([BoutDecoder(Decoding(), {"a": 0.6}), knows])
    assert (together.exclusive_with, together.thresholds) == (knows.exclusive_with, {"a": 0.5, "rare": 0.5})


def test_models_of_one_behaviour_are_averaged_and_others_set_beside():
    both = combine([outputs(a=[0.2]), outputs(b=[0.9]), outputs(a=[0.4])])
    assert both.behaviours == ("a", "b")
    assert both.presence[0] == pytest.approx([0.3, 0.9])
