"""Behaviours that fill all the time come out with no gap."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.decoding.calibration import tune_thresholds, untuned_decoder
from dyadscope.behaviour.decoding.detection import Decoding
from dyadscope.behaviour.study import BehaviourStudy
from dyadscope.codes.precodes import PreCodes
from dyadscope.codes.reading import read_codes
from dyadscope.codes.writing import RENDERERS, render_precodes
from dyadscope.spans import lengths, seconds_within
from tests.dyadscope.behaviour.decoding.test_declined_time import declining
from tests.dyadscope.behaviour.decoding.test_final_bouts import outputs, recording

LOOKS = ("away", "left", "right")
DECODER = BoutDecoder(
    Decoding(),
    {"away": 0.7, "left": 0.5, "right": 0.3},
    exclusive_with={label: [other for other in LOOKS if other != label] for label in LOOKS},
    filling=(LOOKS,),
)


def turns(gap=0.0):
    starts = np.arange(0, 600, 15)[:, None]
    return {label: starts + np.array([5 * at, 5 * at + 5 - gap]) for at, label in enumerate(LOOKS)}


def noisy(seed):
    rng = np.random.default_rng(seed)
    said = outputs(rng.uniform(0.5, 4), **{label: rng.random(40).round(1) for label in LOOKS})
    return declining(said, **{label: 0.55 * rng.random(40) for label in LOOKS})


@pytest.mark.parametrize(
    ("gap", "infer", "filling"), [(0.03, True, (LOOKS,)), (0.5, True, ()), (0, False, ())]
)
def test_training_labels_show_which_behaviours_fill_the_coded_time(gap, infer, filling):
    train = [recording(900, ignore=[600, 900], smile=[[0, 300]], **turns(gap))]
    study = BehaviourStudy(Path(), tuple(train), exclusive=(LOOKS,))
    assert untuned_decoder(study, train, Decoding(infer_exclusive=infer)).filling == filling


@given(seed=st.integers(0, 10**6))
def test_each_moment_has_one_look_or_is_declined_for_all(seed):
    entries = DECODER.predict(noisy(seed)).entries
    assert set(entries.labels) <= {*LOOKS, "cant_tell"}
    assert np.array_equal(np.r_[0, entries.spans[:, 1]], np.r_[entries.spans[:, 0], 40])
    assert (entries.labels[1:] != entries.labels[:-1]).all() and lengths(entries.spans).min() >= 0.5


@pytest.mark.parametrize("suffix", RENDERERS)
def test_files_have_no_gap_either(tmp_path, suffix):
    path, item = tmp_path / f"pre{suffix}", PreCodes("r", DECODER.predict(noisy(0)).entries, offset=0.0105)
    path.write_bytes(render_precodes(path, [item], DECODER.scheme)[path])
    codes = read_codes(path)[0].codes
    assert len(codes) == len(item.bouts)
    assert [code.end for code in codes[:-1]] == [code.start for code in codes[1:]]


def test_a_near_tie_does_not_flicker():
    wobble = 0.5 + np.tile([0.01, -0.01], 20)
    said = outputs(0, away=np.zeros(40), left=wobble, right=1 - wobble)
    assert len(replace(DECODER, thresholds=dict.fromkeys(LOOKS, 0.5)).predict(said).bouts) == 1


def test_another_behaviour_yields_to_the_look_that_excludes_it():
    rivals = DECODER.exclusive_with | {"nod": ["left"], "left": ["away", "nod", "right"]}
    decoder = replace(DECODER, thresholds=DECODER.thresholds | {"nod": 0.5}, exclusive_with=rivals)
    left = np.repeat([0.6, 0], 5)
    bouts = decoder.predict(outputs(0, away=np.zeros(10), left=left, right=0.6 - left, nod=np.ones(10))).bouts
    nods = bouts.labelled("nod").spans
    assert len(nods) == 1 and not seconds_within(nods, bouts.labelled("left").spans).any()


def test_tuning_restores_a_look_that_the_model_underrates():
    pattern = {"away": [0.35, 0.05, 0.05], "left": [0.5, 0.9, 0.05], "right": [0.15, 0.05, 0.9]}
    said = outputs(0, **{label: np.tile(np.repeat(own, 5), 40) for label, own in pattern.items()})
    untuned = replace(DECODER, thresholds=dict.fromkeys(LOOKS, 0.5))
    assert "away" not in untuned.predict(said).bouts.labels
    bouts = tune_thresholds(untuned, [recording(600, **turns())], {"r": said}).predict(said).bouts
    assert [lengths(bouts.labelled(label).spans).sum() for label in LOOKS] == pytest.approx(
        [200] * 3, rel=0.1
    )


def test_a_group_is_stored_and_holds_only_while_it_is_whole():
    stored = DECODER.to_json()
    assert BoutDecoder.from_json(stored) == DECODER == BoutDecoder.mean([DECODER, DECODER])
    del stored["filling"]
    old = BoutDecoder.from_json(stored)
    assert (
        old.filling == BoutDecoder.mean([DECODER, old]).filling == DECODER.limited_to(LOOKS[1:]).filling == ()
    )
