import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dyadscope.events import Coding, Events
from dyadscope.metrics.ap import THRESHOLDS, average_precision, match
from dyadscope.metrics.intervals import Resamples
from dyadscope.spans import as_spans


def ap(truth, found, label="a"):
    return average_precision(match(truth, found)[label])[0]


def by_the_book(truth, found, threshold):
    """Each recording has at most one uncoded span."""

    def trimmed(name, a, b):
        for c, d in truth[name].ignore:
            a, b = d if c <= a < d else a, c if c < b <= d else b
        return [a, b] if a < b else None

    ranked = sorted(((s, name, a, b) for name in found for _, a, b, s in found[name].rows()), reverse=True)
    free = {
        name: list(filter(None, (trimmed(name, *span) for span in truth[name].events.spans)))
        for name in truth
    }
    total, hits = sum(map(len, free.values())), []
    for _, name, a, b in ranked:
        excused = any(min(b, d) - max(a, c) > (b - a) / 2 for c, d in truth[name].ignore)
        if not (span := trimmed(name, a, b)):
            continue
        a, b = span
        overlaps = [(max(0, min(b, d) - max(a, c)) / (max(b, d) - min(a, c)), [c, d]) for c, d in free[name]]
        if overlaps and max(overlaps)[0] >= threshold:
            free[name].remove(max(overlaps)[1])
            hits.append(True)
        elif not excused:
            hits.append(False)
    precision = [sum(hits[: rank + 1]) / (rank + 1) for rank in range(len(hits))]
    return sum(max(precision[rank:]) for rank, hit in enumerate(hits) if hit) / total


def random_events(rng, count):
    starts = rng.uniform(0, 20, count)
    return Events.of("a", np.column_stack([starts, starts + rng.uniform(0.2, 5, count)]), rng.random(count))


@given(st.integers(0, 10**6))
def test_equals_a_plain_implementation(seed):
    rng = np.random.default_rng(seed)
    uncoded = {"x": as_spans(), "y": random_events(rng, 1).spans, "z": random_events(rng, 1).spans}
    truth = {name: Coding(random_events(rng, rng.integers(1, 6)), uncoded[name]) for name in "xyz"}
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


@pytest.mark.parametrize(("events", "tolerance"), [(5, 1e-12), (300, 5e-4)])
def test_a_resample_scores_as_its_recordings_given_that_often(events, tolerance):
    """Exactly, until there are so many hits that the curve is read at some of them."""
    rng, truth, found = np.random.default_rng(1), {}, {}
    for name in "uvwxyz":
        spans = 4 * np.arange(events)[:, None] + np.array([0.0, 2])
        errors = rng.normal(0, rng.uniform(0.1, 0.5), (2 * events, 2))
        scores = rng.random(2 * events) - abs(errors).sum(axis=1)
        truth[name] = Coding(Events.of("a", spans))
        found[name] = Events.of("a", np.sort(np.r_[spans, spans] + errors), scores)
    resamples = Resamples(list(truth))
    resampled = average_precision(match(truth, found)["a"], resamples)
    for weights, ours in zip(resamples.weights[:6].astype(int), resampled, strict=False):
        drawn = list(enumerate(np.repeat(list(truth), weights)))
        copies = ({f"{name}{copy}": side[name] for copy, name in drawn} for side in (truth, found))
        assert ours == pytest.approx(ap(*copies), abs=tolerance)


def test_time_in_which_one_behaviour_cannot_be_told_still_counts_for_the_others():
    hidden = as_spans([10, 20])
    events = Events.of(list("aabb"), [[0, 2], [12, 14]] * 2)
    truth = {"x": Coding(events, hidden, ignore_by_label={"a": hidden, "b": as_spans()})}
    found = {"x": Events.of(list("aabb"), [[0, 2], [16, 18]] * 2, [0.5, 0.9] * 2)}
    assert (ap(truth, found, "a")[0], ap(truth, found, "b")[0]) == (1, 0.25)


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
