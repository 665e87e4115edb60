from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.decoding.detection import Decoding
from dyadscope.behaviour.decoding.step_outputs import StepOutputs
from dyadscope.behaviour.review.answers import Answer, Ask, Span, within
from dyadscope.behaviour.review.correction import sketch
from dyadscope.behaviour.review.queue import ReviewQueue
from dyadscope.behaviour.review.recording import Reviewable
from dyadscope.behaviour.review.replay import replay
from dyadscope.errors import InputError
from dyadscope.events import Events
from dyadscope.spans import covers, lengths, merge, runs
from dyadscope.timegrid import TimeGrid

GRID = TimeGrid(10, 1, 1)
SIDES = ("left", "right")
PARTITION = BoutDecoder(
    Decoding(),
    dict.fromkeys(SIDES, 0.5),
    exclusive_with={"left": ["right"], "right": ["left"]},
    filling=(SIDES,),
)


def looks(seed, seconds=120, shortest=8):
    """Whether each step is a look to the left, and the same as events."""
    sizes = np.random.default_rng(seed).integers(shortest, 40, 10 * seconds)
    left = (np.arange(len(sizes)) % 2 == 0).repeat(sizes)[: 10 * seconds]
    return left, Events.join([Events.of("left", runs(left) / 10), Events.of("right", runs(~left) / 10)])


def model(left, **fields):
    outputs = StepOutputs(SIDES, GRID, len(left) / 10, np.column_stack([left, 1 - left]), **fields)
    return Reviewable(outputs, PARTITION)


def alone(label, spans, seconds=30, points=()):
    presence = np.where(covers(np.array(spans, float), GRID.centres(10 * seconds)), 0.9, 0.1)
    decoder = BoutDecoder(Decoding(), {label: 0.5}, frozenset(points))
    return Reviewable(StepOutputs((label,), GRID, seconds, presence[:, None]), decoder)


def answered(queue, truth, count):
    answers = []
    for _ in range(count):
        ask = queue.next()
        answers.append(Answer(ask, truth[ask.span.recording], None if ask.blind else queue.offer(ask.span)))
        queue.answer(answers[-1])
    return answers


def rows(events):
    return [(label, round(start, 6), round(end, 6)) for label, start, end, _ in events.in_time_order().rows()]


def noisy(seed, seconds=120):
    left, events = looks(seed, seconds)
    noise = np.random.default_rng(seed).normal(0, 0.22, seconds).repeat(10)
    return model((0.25 + 0.5 * left + noise).clip(0.01, 0.99)), events


def test_with_no_answer_the_bouts_are_the_models():
    source, _ = noisy(0)
    assert rows(ReviewQueue({"a": source}).bouts("a").entries) == rows(
        PARTITION.predict(source.outputs).entries
    )


def test_a_doubtful_recording_gets_the_time_in_spans_of_three_to_six_seconds():
    (left, events), (doubtful, its_events) = looks(0), noisy(1)
    queue = ReviewQueue({"good": model(0.01 + 0.98 * left), "bad": doubtful})
    asks = [one.ask for one in answered(queue, {"good": events, "bad": its_events}, 20)]
    assert {ask.span.recording for ask in asks if not ask.blind} == {"bad"}
    assert sum(ask.blind for ask in asks) == 2
    assert all(3 <= ask.span.end - ask.span.start <= 6 for ask in asks)


def test_answers_mend_the_rest_of_their_recording_through_its_features():
    left, events = looks(0, 300)
    features = sketch(left[:, None] + np.random.default_rng(0).normal(0, 0.2, (len(left), 40)))
    wrong = model(np.full(len(left), 0.6))._replace(features=features)
    queue = ReviewQueue({"a": wrong, "b": wrong})
    queue.answer(Answer(Ask(Span("a", 0, 30)), events))
    found = {
        name: covers(queue.bouts(name).bouts.labelled("left").spans, GRID.centres(3000)) for name in "ab"
    }
    assert (found["a"] == left)[300:].mean() > 0.95
    assert found["b"].all()


def test_stored_answers_rebuild_the_queue():
    sources, truth = ({name: noisy(seed)[side] for seed, name in enumerate("abc")} for side in (0, 1))
    queue = ReviewQueue(sources)
    answers = answered(queue, truth, 80)
    assert any(one.ask.passed for one in answers)
    rebuilt = ReviewQueue(sources, answers)
    assert rebuilt.next() == queue.next() == queue.next()
    assert repr(rebuilt.remaining()) == repr(queue.remaining())
    assert all(rows(rebuilt.bouts(name).entries) == rows(queue.bouts(name).entries) for name in sources)


def test_a_blind_answer_is_kept_and_steers_nothing():
    source, events = noisy(0)
    earlier = answered(queue := ReviewQueue({"a": source}), {"a": events}, 5)
    ask, results = queue.next(), []
    assert ask.blind
    for label in SIDES:
        queue = ReviewQueue({"a": source}, [*earlier, Answer(ask, Events.of(label, ask.span[1:]))])
        assert rows(queue.offer(ask.span)) == [(label, *ask.span[1:])]
        far = np.array([[0, ask.span.start - 1], [ask.span.end + 1, 120]])
        results.append((queue.next(), rows(within(queue.bouts("a").bouts, far))))
    assert results[0] == results[1]


@settings(max_examples=40)
@given(
    st.integers(0, 99),
    st.lists(st.tuples(st.integers(0, 1700), st.integers(50, 300)), min_size=1, max_size=6),
)
def test_any_spans_are_the_persons_and_join_with_no_gap_overlap_or_sliver(seed, hundredths):
    (left, _), (_, events) = looks(seed, 20), looks(seed + 100, 20)
    queue = ReviewQueue({"a": model(0.0001 + 0.9998 * left)})
    for start, length in hundredths:
        queue.answer(Answer(Ask(Span("a", start / 100, (start + length) / 100)), events))
    bouts, reviewed = queue.bouts("a").bouts, queue.reviewed("a")
    assert rows(within(bouts, reviewed)) == rows(within(events, reviewed))
    assert [0, *bouts.spans[:, 1]] == [*bouts.spans[:, 0], 20]
    assert (bouts.labels[1:] != bouts.labels[:-1]).all()
    assert lengths(bouts.spans)[:-1].min() > 0.07


def test_a_later_answer_replaces_an_earlier_and_a_split_bout_stays_split():
    queue = ReviewQueue({"a": alone("smile", [[8, 20]])})
    queue.answer(Answer(Ask(Span("a", 10, 14)), Events.of()))
    queue.answer(Answer(Ask(Span("a", 10, 14)), Events.of("smile", [[10, 12], [12, 14]])))
    assert rows(queue.bouts("a").bouts) == [("smile", 8, 12), ("smile", 12, 20)]


def test_a_point_near_a_seam_counts_once():
    queue = ReviewQueue({"a": alone("babble", [[9.3, 10.3], [11.5, 12.5], [20, 21]], points=["babble"])})
    queue.answer(Answer(Ask(Span("a", 10, 14)), Events.of("babble", [[10.1, 10.1], [25, 25]])))
    assert queue.bouts("a").bouts.spans.tolist() == [[10.1, 10.1], [20.5, 20.5]]


def test_declined_time_is_asked_for_until_the_person_cannot_tell_either():
    left, events = looks(0)
    declined = np.zeros((1200, 2))
    declined[:600] = 1
    source = model(0.1 + 0.8 * left, cant_tell=declined)
    hidden = Events.join([events, Events.of("cant_tell", [0, 60])])
    seconds = []
    for truth in events, hidden:
        answered(queue := ReviewQueue({"a": source}), {"a": truth}, 10)
        reviewed, final = queue.reviewed("a"), queue.bouts("a")
        seconds.append(lengths(reviewed.clip(max=60)).sum())
        assert set(final.cant_tell.labels) == {"cant_tell"}
        left_over = 60 - seconds[-1] * (truth is events)
        assert lengths(final.cant_tell.spans).sum() == pytest.approx(left_over, abs=1)
        assert lengths(merge(final.entries.spans)).sum() == pytest.approx(lengths(final.entries.spans).sum())
    assert seconds[0] > 25 > seconds[1]


def test_the_estimate_holds_the_truth_and_ends_at_one():
    (source, events), centres = noisy(3, 1500), GRID.centres(15000)
    queue = ReviewQueue({"a": source})
    assert np.isnan(queue.remaining().mean_kappa.value)
    stages = replay(queue, {"a": events}, [400], offers=False)
    next(stages)
    truth, found = (covers(one.labelled("left").spans, centres) for one in (events, queue.bouts("a").bouts))
    chance = truth.mean() * (1 - found.mean()) + found.mean() * (1 - truth.mean())
    estimate = queue.remaining().mean_kappa
    assert 0.3 < estimate.low < 1 - (truth != found).mean() / chance <= estimate.high
    queue.answer(Answer(Ask(Span("a", 0, 1500)), events))
    assert queue.next() is None and queue.remaining().mean_kappa == pytest.approx((1, 1, 1))


@pytest.mark.parametrize("careful", [True, False])
def test_a_reviewer_who_only_accepts_is_shown_up(careful):
    (source, _), (_, events) = noisy(0, 400), looks(1, 400)
    queue = ReviewQueue({"a": source})
    for _ in range(30):
        ask = queue.next()
        offered = None if ask.blind else queue.offer(ask.span)
        queue.answer(Answer(ask, events if careful or ask.blind else offered, offered))
    assert queue.remaining().only_accepts is not careful


def test_a_recording_shorter_than_a_span_is_one_span():
    source = alone("smile", [[0, 1]], seconds=2)
    queue = ReviewQueue({"a": source._replace(outputs=replace(source.outputs, duration=1.97))})
    assert queue.next().span == ("a", 0, 1.97)


@pytest.mark.parametrize(
    ("span", "events", "message"),
    [
        (Span("b", 0, 3), Events.of(), "not under review"),
        (Span("a", 28, 31), Events.of(), "no span of a"),
        (Span("a", 0, 3), Events.of("frown", [1, 2]), "does not code"),
        (Span("a", 0, 3), Events.of("smile", [2, 1]), "ends before"),
    ],
)
def test_a_wrong_answer_is_refused_and_changes_nothing(span, events, message):
    queue = ReviewQueue({"a": alone("smile", [[8, 20]])})
    with pytest.raises(InputError, match=message):
        queue.answer(Answer(Ask(span), events))
    assert not len(queue.reviewed("a"))
