import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyadscope.behaviour.events import Coding, Events
from dyadscope.metrics.ap import THRESHOLDS, average_precision, match
from dyadscope.spans import as_spans


def ap(truth, found, label="a"):
    return average_precision(match(truth, found)[label])[0]


def by_the_book(truth, found, threshold):
    ranked = sorted(((s, name, a, b) for name in found for _, a, b, s in found[name].rows()), reverse=True)
    free = {name: coding.events.spans.tolist() for name, coding in truth.items()}
    total, hits = sum(map(len, free.values())), []
    for _, name, a, b in ranked:
        overlaps = [(max(0, min(b, d) - max(a, c)) / (max(b, d) - min(a, c)), [c, d]) for c, d in free[name]]
        hits.append(bool(overlaps) and max(overlaps)[0] >= threshold)
        if hits[-1]:
            free[name].remove(max(overlaps)[1])
    precision = [sum(hits[: rank + 1]) / (rank + 1) for rank in range(len(hits))]
    return sum(max(precision[rank:]) for rank, hit in enumerate(hits) if hit) / total


def random_events(rng, count):
    starts = rng.uniform(0, 20, count)
    return Events.of("a", np.column_stack([starts, starts + rng.uniform(0.2, 5, count)]), rng.random(count))


@given(st.integers(0, 10**6))
def test_equals_a_plain_implementation(seed):
    rng = np.random.default_rng(seed)
    truth = {name: Coding(random_events(rng, rng.integers(1, 6))) for name in "xyz"}
    found = {name: random_events(rng, rng.integers(0, 15)) for name in "xyz"}
    assert ap(truth, found) == pytest.approx([by_the_book(truth, found, tiou) for tiou in THRESHOLDS])


@given(st.integers(0, 10**6))
def test_tied_scores_give_one_answer_in_any_order(seed):
    rng = np.random.default_rng(seed)
    truth = {name: Coding(Events.of("a", random_events(rng, 5).spans.round())) for name in "xy"}
    found = {name: Events.of("a", random_events(rng, 12).spans.round(), 0.5) for name in "xy"}
    other_truth = {name: Coding(truth[name].events[rng.permutation(5)]) for name in "yx"}
    other_found = {name: found[name][rng.permutation(12)] for name in "yx"}
    assert ap(truth, found).tolist() == ap(other_truth, other_found).tolist()


def test_a_weight_of_two_is_the_recording_given_twice():
    rng = np.random.default_rng(1)
    truth = {name: Coding(random_events(rng, 5)) for name in "xy"}
    found = {name: random_events(rng, 12) for name in "xy"}
    weighted = average_precision(match(truth, found)["a"], np.array([[2.0, 1.0]]))[0]
    assert weighted == pytest.approx(ap(truth | {"x2": truth["x"]}, found | {"x2": found["x"]}))


def test_a_class_absent_from_the_truth_is_undefined_and_an_undetected_one_is_zero():
    truth, found = {"x": Coding(Events.of("a", [0, 1]))}, {"x": Events.of("b", [0, 1])}
    assert np.isnan(ap(truth, found, "b")).all()
    assert (ap(truth, found, "a") == 0).all()


@pytest.mark.parametrize(("stray", "expected"), [([11, 14], 1.0), ([8, 13], 1.0), ([6, 13], 0.5)])
def test_an_unmatched_detection_is_dropped_only_if_mostly_uncoded(stray, expected):
    truth = {"x": Coding(Events.of("a", [0, 2]), ignore=as_spans([10, 20]))}
    assert ap(truth, {"x": Events.of("a", [stray, [0, 2]], [0.9, 0.5])})[0] == expected


def test_a_bout_that_runs_on_into_uncoded_time_matches_itself():
    truth = {"x": Coding(Events.of("a", [8, 20]), ignore=as_spans([10, 30]))}
    assert (ap(truth, {"x": Events.of("a", [8, 20])}) == 1).all()


def test_points_match_by_nearness():
    truth = {"x": Coding(Events.of("a", [5, 5]))}
    assert ap(truth, {"x": Events.of("a", [5.4, 5.4])}).tolist() == [1, 1, 0, 0]


def test_score_equals_the_activitynet_evaluator_on_thumos(cli, reference):
    folder = reference / "data" / "thumos14-scores"
    expected = json.loads((folder / "expected.json").read_text())
    scored = json.loads(cli("score", folder / "truth.json", folder / "detections.json", "--json").out)
    assert [scored["mAP"][str(tiou)] for tiou in expected["tiou"]] == pytest.approx(expected["mAP"], abs=1e-9)
    for label, values in expected["AP"].items():
        assert [scored["AP"][label][str(tiou)] for tiou in expected["tiou"]] == pytest.approx(
            values, abs=1e-9
        )
