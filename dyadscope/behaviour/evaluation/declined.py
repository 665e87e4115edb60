"""How much of the time a model declined to code."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dyadscope.behaviour.study import Recording
from dyadscope.events import Coding
from dyadscope.metrics.intervals import Resamples
from dyadscope.metrics.rates import ratio
from dyadscope.spans import intersection, lengths, seconds_within

MUCH = 0.2  # agreement says little of a model that declined more than this share
_SHARES = ("share", "of_bouts", "of_cant_tell")


def declined_metrics(
    recordings: Sequence[Recording], others: Mapping[str, Coding], behaviours: Sequence[str]
) -> dict[str, dict[str, Any]]:
    """For each behaviour, the share that `others` declined of three parts of the coder's time.

    `share` is of the codable time, `of_bouts` of the time in bouts, and `of_cant_tell` of the coder's own.
    """
    resamples, metrics = Resamples([item.person for item in recordings]), {}
    for label in behaviours:
        seconds = declined_seconds(recordings, others, label)
        totals = resamples.total(seconds)
        metrics[label] = {
            name: resamples.estimate(ratio(totals[:, part, 0], totals[:, part, 1]), seconds[:, part, 1] > 0)
            for part, name in enumerate(_SHARES)
        } | {"declined_s": totals[0, 0, 0], "codable_s": totals[0, 0, 1], "cant_tell_s": totals[0, 2, 1]}
    return metrics


def declined_seconds(recordings: Sequence[Recording], others: Mapping[str, Coding], label: str) -> np.ndarray:
    """(recordings, 3, 2): the declined and all seconds of the coder's codable time, bouts and can't tell."""
    seconds = np.zeros((len(recordings), len(_SHARES), 2))
    for row, item in zip(seconds, recordings, strict=True):
        codable, declined = item.codable(label), others[item.name].cant_tell(label)
        bouts = intersection(item.coding.events.labelled(label).widened().spans, codable)
        for part, spans in zip(row, (codable, bouts, item.coding.cant_tell(label)), strict=True):
            part[:] = seconds_within(spans, declined).sum(), lengths(spans).sum()
    return seconds.round(6)


def any_declined(metrics: Mapping[str, Mapping[str, Any]]) -> bool:
    return any(row["share"].value > 0 or row["of_cant_tell"].value > 0 for row in metrics.values())
