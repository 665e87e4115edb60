from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.decoding.calibration import tune_thresholds
from dyadscope.behaviour.decoding.detection import Decoding
from dyadscope.spans import lengths, seconds_within
from tests.dyadscope.behaviour.decoding.test_final_bouts import outputs, recording


def declining(said, **doubt):
    return replace(said, cant_tell=np.stack([doubt[label] for label in said.behaviours], axis=1))


def test_time_that_all_behaviours_share_has_the_plain_label():
    said = outputs(0.5, a=np.full(6, 0.9), b=np.zeros(6))
    said = declining(said, a=[0, 0.6, 0.6, 0.6, 0, 0], b=[0, 0, 0.8, 0, 0, 0])
    prediction = BoutDecoder(Decoding(), {"a": 0.5, "b": 0.5}).predict(said)
    assert list(prediction.entries.rows()) == [
        ("a", 0, 1, 0.9),
        ("cant_tell_a", 1, 2, 0.6),
        ("cant_tell", 2, 3, 0.7),
        ("cant_tell_a", 3, 4, 0.6),
        ("a", 4, 6, 0.9),
    ]
    coding = prediction.coding
    assert coding.cant_tell("a").tolist() == coding.ignored("a").tolist() == [[1, 4]]
    assert coding.ignored("b").tolist() == coding.ignored("unknown").tolist() == [[2, 3]]


@pytest.mark.parametrize("source", ["presence", "detections"])
@given(seed=st.integers(0, 10**6))
def test_nothing_is_entered_in_declined_time(source, seed):
    rng = np.random.default_rng(seed)
    said = outputs(rng.uniform(0.5, 4), a=rng.random(40), tap=rng.random(40))
    said = declining(said, a=rng.random(10).repeat(4), tap=rng.random(10).repeat(4))
    decoder = BoutDecoder(Decoding(bouts_from=source), {"a": 0.3, "tap": 0.3}, frozenset(["tap"]))
    prediction = decoder.predict(said)
    assert len(prediction.coding.coded_events()) == len(prediction.bouts)
    hidden = prediction.coding.ignored("a")
    bouts, found = prediction.bouts.labelled("a").spans, prediction.detections.labelled("a").spans
    assert not seconds_within(bouts, hidden).any()
    assert (lengths(bouts) >= 0.5).all() or not len(hidden)
    assert (seconds_within(found, hidden) <= lengths(found) / 2).all()


def test_declined_time_does_not_move_a_threshold():
    presence = np.r_[np.tile(np.repeat([0.02, 0.3], 10), 40), np.full(2000, 0.3)]
    spans = np.arange(10, 2800, 20)[:, None] + np.array([0, 10])
    said = {"r": declining(outputs(a=presence), a=np.repeat([0, 1], [800, 2000]))}
    tuned = tune_thresholds(BoutDecoder(Decoding(), {"a": 0.5}), [recording(2800, a=spans)], said)
    assert 0.15 <= tuned.thresholds["a"] <= 0.3
