"""Agreement against the share of the time that is reviewed, with a second coder replayed as the reviewer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dyadscope.behaviour.evaluation.agreement import Agreement
from dyadscope.behaviour.evaluation.uncoded import double_coded
from dyadscope.behaviour.review.queue import ReviewQueue
from dyadscope.behaviour.review.recording import Reviewable
from dyadscope.behaviour.review.replay import entries_of, replay
from dyadscope.behaviour.study import Recording
from dyadscope.events import Coding
from dyadscope.metrics.intervals import Resamples
from dyadscope.metrics.rates import defined_mean, rates
from dyadscope.spans import lengths, merge

SHARES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4)
# These keep the replay to a few seconds.
MOST_EACH_S, MOST_S = 900.0, 6000.0
_BRIDGED_S = 30.0  # uncoded time that does not end a stretch


def review_curve(
    recordings: Sequence[Recording], reviewable: Callable[[Recording], Reviewable], behaviours: Sequence[str]
) -> dict[str, Any] | None:
    """Kappa with the first coder at each of the SHARES, and the second coder's own. None if there is none.

    It uses the longest double-coded stretch of each recording, and a random choice of many recordings.
    """
    shared = [item for item in double_coded(recordings) if item.second_coding and not item.precoded]
    items, sources = list[Recording](), {}
    for row in np.random.default_rng(0).permutation(len(shared)):
        if sum(item.duration for item in items) < MOST_S:
            item, sources[shared[row].name] = _stretch(shared[row], reviewable(shared[row]))
            items.append(item)
    if not items:
        return None
    second = {item.name: item.second_coding for item in items if item.second_coding}
    entries = {name: entries_of(second[name], one.outputs.behaviours) for name, one in sources.items()}
    queue = ReviewQueue(sources)
    points = [
        {
            "share": share,
            "reviewed_s": spent,
            **_kappas(items, {name: queue.bouts(name).coding for name in sources}, behaviours),
        }
        for share, spent in zip(
            SHARES,
            replay(queue, entries, [share * queue.seconds for share in SHARES], offers=False),
            strict=True,
        )
    ]
    return {
        "recordings": len(items),
        "minutes": queue.seconds / 60,
        "curve": points,
        "second_coder": _kappas(items, second, behaviours),
    }


def _stretch(item: Recording, source: Reviewable) -> tuple[Recording, Reviewable]:
    """The longest coded stretch, as a recording of its own."""
    reach = np.array([0, _BRIDGED_S])
    stretches = merge(item.coded_spans + reach) - reach
    start, end = stretches[lengths(stretches).argmax()].tolist()
    outputs, origin = source.outputs.between(start, min(end, start + MOST_EACH_S))
    first = round(origin / outputs.grid.step_s)
    features = None if source.features is None else source.features[first : first + len(outputs.presence)]
    coding, second = item.coding.later(-origin), item.second_coding and item.second_coding.later(-origin)
    item = replace(item, duration=outputs.duration, coding=coding, second_coding=second)
    return item, Reviewable(outputs, source.decoder, features)


def _kappas(
    items: Sequence[Recording], codings: dict[str, Coding], behaviours: Sequence[str]
) -> dict[str, Any]:
    resamples, tallies = (
        Resamples([item.person for item in items]),
        Agreement(items, codings, behaviours).tallies,
    )
    bins = np.zeros((len(items), len(behaviours), 4))
    for column, one in enumerate(tallies.values()):
        bins[one.recordings, column] = one.bins
    kappas = rates(resamples.total(bins))["kappa"]
    return {
        "mean_kappa": resamples.estimate(defined_mean(kappas, axis=1)),
        "time_kappa": {
            label: resamples.estimate(kappas[:, column], bins[:, column].sum(axis=1) > 0)
            for column, label in enumerate(behaviours)
        },
    }
