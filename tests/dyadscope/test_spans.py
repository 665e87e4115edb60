"""Span arithmetic against counting whole seconds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dyadscope import spans

span_lists = st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9)), max_size=8).map(
    lambda rows: spans.as_spans([(start, start + length) for start, length in rows])
)


def seconds(rows):
    return {second for start, end in rows for second in range(int(start), int(end))}


@given(span_lists)
def test_merge_keeps_the_time_and_leaves_gaps(rows):
    merged = spans.merge(rows)
    assert seconds(merged) == seconds(rows)
    assert (np.diff(merged.ravel()) > 0).all()


@given(span_lists)
def test_complement_and_covers(rows):
    assert seconds(spans.complement(rows, 5, 25)) == set(range(5, 25)) - seconds(rows)
    assert set(np.flatnonzero(spans.covers(rows, np.arange(40)))) == seconds(rows)


@given(span_lists, span_lists)
def test_intersection(a, b):
    shared = spans.intersection(a, b)
    assert seconds(shared) == seconds(a) & seconds(b)
    assert (np.diff(shared.ravel()) > 0).all()


@given(span_lists, span_lists)
def test_seconds_within(rows, cover):
    assert spans.seconds_within(rows, cover).tolist() == [
        len(seconds([row]) & seconds(cover)) for row in rows
    ]


@given(span_lists, span_lists)
def test_each_overlapping_pair_is_found_once(a, b):
    expected = [(i, j) for i in range(len(a)) for j in range(len(b)) if seconds([a[i]]) & seconds([b[j]])]
    assert sorted(zip(*spans.overlapping_pairs(a, b), strict=True)) == expected
