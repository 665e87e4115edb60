import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dyadscope.events import Coding, Events
from dyadscope.spans import as_spans

SPANS = st.lists(st.integers(0, 8), min_size=2, max_size=2).map(sorted)


@given(SPANS, st.lists(SPANS.filter(lambda span: span[0] < span[1]), max_size=3))
def test_an_event_is_trimmed_to_its_coded_seconds_and_a_point_stays_a_point(span, ignore):
    start, end = span
    coded = [
        second for second in range(start, max(end, start + 1)) if not any(a <= second < b for a, b in ignore)
    ]
    expected = [[coded[0], coded[-1] + (end > start)]] if coded else []
    found = Coding(Events.of("a", [span]), as_spans(ignore)).coded_events()
    np.testing.assert_array_equal(found.spans, as_spans(expected))


def test_a_point_at_the_start_of_coded_time_is_kept_whole():
    assert Coding(Events.of("a", [[5, 5]]), as_spans([0, 5])).coded_events().spans.tolist() == [[5, 5]]
