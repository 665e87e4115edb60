"""The one pass over all recordings, against counting each recording second by second."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from dyadscope.behaviour.evaluation.tallies import tally
from dyadscope.behaviour.study import Recording
from dyadscope.events import Coding, Events
from dyadscope.metrics.rates import rates
from dyadscope.spans import as_spans


def random_coding(rng, duration, points):
    """Whole seconds, some beyond either end."""

    def spans(count, longest):
        starts = rng.integers(-3, duration + 3, count)
        return as_spans(np.column_stack([starts, starts + rng.integers(bool(longest), longest + 1, count)]))

    own = spans(rng.integers(3), 6)
    events = Events.of("a", spans(rng.integers(9), 0 if points else 4))
    return Coding(events, np.r_[own, spans(1, 9)], ignore_by_label={"a": own})


def onsets(coding, codable):
    """In codable seconds. A bout goes on if it overlaps the last, or meets it across uncoded time."""
    found, reach = [], -1
    for start, end in sorted(coding.events.spans.tolist()):
        if start == end and start in codable:
            found.append(codable.index(start))
        if inside := [at for at, second in enumerate(codable) if start <= second < end]:
            first = inside[0]
            if first > reach and not (first == reach + 1 and found and codable[first] > codable[reach] + 1):
                found.append(first)
            reach = max(reach, inside[-1])
    return np.array(found)


def is_active(coding, codable, time):
    return any(
        start <= time < end or (start == end and start in codable and start - 0.5 <= time < start + 0.5)
        for start, end in coding.events.spans
    )


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([0.25, 1, 2]), st.sampled_from([0.5, 2, 40]))
def test_equals_a_plain_count(seed, points, bin_s, tolerance):
    rng = np.random.default_rng(seed)
    recordings = [
        Recording("r", "r", s, random_coding(rng, s, points)) for s in rng.integers(1, 20, 4).tolist()
    ]
    others = [random_coding(rng, item.duration, points) for item in recordings]
    expected = []
    for index, (item, other) in enumerate(zip(recordings, others, strict=True)):
        sides = item.coding, other
        hidden = [span for side in sides for span in side.ignored("a")]
        if not (codable := [s for s in range(item.duration) if not any(a <= s < b for a, b in hidden)]):
            continue
        centres = [time for time in np.arange(bin_s / 2, item.duration, bin_s) if int(time) in codable]
        said = [tuple(is_active(side, codable, time) for side in sides) for time in centres]
        bins = [said.count(outcome) for outcome in [(1, 1), (0, 1), (0, 0), (1, 0)]]
        first, second = (onsets(side, codable) for side in sides)
        matched = (
            maximum_bipartite_matching(csr_array(abs(first[:, None] - second) <= tolerance)) >= 0
        ).sum()
        extra, missed = len(second) - matched, len(first) - matched
        slots = [matched, extra, max(len(codable) / (2 * tolerance) - matched - extra - missed, 0), missed]
        seconds = [0 if points else sum(is_active(side, codable, s) for s in codable) for side in sides]
        expected.append([index, len(codable), *bins, *slots, len(first), len(second), *seconds])

    ours = tally(recordings, others, ["a"], bin_s, tolerance)["a"]
    found = np.column_stack(
        [ours.recordings, ours.seconds, ours.bins, ours.onsets, ours.counts, ours.durations]
    )
    np.testing.assert_allclose(found, np.reshape(expected, (-1, 14)), atol=1e-9)


def test_a_recording_counts_the_same_after_a_year_of_others():
    rng = np.random.default_rng(0)
    first, second = (
        Coding(Events.of("a", np.sort(rng.integers(0, 1800, 200)).reshape(-1, 2) / 30)) for _ in "ab"
    )
    hidden = Coding(first.events, as_spans([[10.1, 12.3], [40, 41.7]]))
    recordings = [Recording("r", "r", seconds, hidden) for seconds in (60, *[999_999.9] * 32, 60)]
    ours = tally(recordings, [second] * len(recordings), ["a"], 0.1, 0.5)["a"]
    for column in (ours.bins, ours.onsets, ours.counts, ours.durations):
        assert column[-1] == pytest.approx(column[0], abs=1e-4)


def test_unrelated_onsets_score_about_zero():
    times = np.random.default_rng(0).uniform(0, 50_000, (2, 5000)).repeat(2, axis=1)
    first, second = (Coding(Events.of("a", side)) for side in times)
    tallied = tally([Recording("r", "r", 50_000, first)], [second], ["a"], 0.1, 0.5)["a"]
    assert abs(rates(tallied.onsets[0])["kappa"]) < 0.03
