"""How well two coders, human or model, agree on each behaviour, in the time that both could code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dyadscope.behaviour.events import Coding, Events
from dyadscope.behaviour.measures import codable_bouts
from dyadscope.behaviour.study import Recording
from dyadscope.errors import require
from dyadscope.metrics.agreement import bland_altman, icc, onset_outcomes
from dyadscope.metrics.intervals import estimate, person_weights
from dyadscope.metrics.rates import count_outcomes, rates
from dyadscope.spans import complement, covers, lengths
from dyadscope.tables import numerals

BIN_S = 0.1
TOLERANCE_S = 0.5
MAX_BINS = 100_000_000  # in one recording
MAX_LEVELS = 8  # of a covariate. One with more is cut at its median if numeric, and otherwise left out


@dataclass(frozen=True)
class Comparison:
    """Two codings of one recording. Time that a `witness` left uncoded is left out too."""

    person: str
    duration: float
    reference: Coding
    other: Coding
    witness: Coding | None = None
    covariates: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tally:
    """One behaviour, with a row for each recording in which it could be coded."""

    comparisons: np.ndarray  # (n,) index of each row's comparison
    people: np.ndarray  # (n,)
    seconds: np.ndarray  # (n,) codable by all
    bins: np.ndarray  # (n, 4) as `count_outcomes` orders them
    onsets: np.ndarray  # (n, 4)
    counts: np.ndarray  # (n, 2) the reference's and the other's
    durations: np.ndarray  # (n, 2)

    def __getitem__(self, rows: np.ndarray) -> "Tally":
        return Tally(*(values[rows] for values in vars(self).values()))


def agreement_figures(
    recordings: Sequence[Recording],
    others: Mapping[str, Coding],
    behaviours: Sequence[str],
    bin_s: float = BIN_S,
    tolerance_s: float = TOLERANCE_S,
) -> dict[str, Any]:
    """`others` against each recording's own coding, overall and by covariate.

    Under `second_coder`, both `others` and the second coder stand against the first, on the same spans.
    """
    require(0 < bin_s < np.inf and 0 < tolerance_s < np.inf, "The bin and the tolerance must be above 0.")
    comparisons = [
        Comparison(item.person, item.duration, item.coding, others[item.name], covariates=item.covariates)
        for item in recordings
    ]

    def tallies(chosen: Sequence[Comparison]) -> dict[str, Tally]:
        return {label: tally(chosen, label, bin_s, tolerance_s) for label in behaviours}

    def described(tallied: dict[str, Tally]) -> dict[str, Any]:
        return {label: figures(one) for label, one in tallied.items()}

    overall = tallies(comparisons)
    result = {
        "bin_s": bin_s,
        "tolerance_s": tolerance_s,
        "behaviours": described(overall),
        "by_covariate": {
            name: {
                level: {
                    label: kappas(one[levels[one.comparisons] == level]) for label, one in overall.items()
                }
                for level in np.unique(levels).tolist()
            }
            for name, levels in covariate_levels([one.covariates for one in comparisons]).items()
        },
    }
    doubled = [
        (one, item.second_coding)
        for one, item in zip(comparisons, recordings, strict=True)
        if item.second_coding
    ]
    if doubled:
        ours = tallies([replace(one, witness=second) for one, second in doubled])
        humans = tallies([replace(one, other=second, witness=one.other) for one, second in doubled])
        result["second_coder"] = {
            "other": described(ours),
            "human": described(humans),
            "time_kappa_gap": {
                label: estimate(_time_kappa(ours[label]) - _time_kappa(humans[label])) for label in behaviours
            },
        }
    return result


def tally(comparisons: Sequence[Comparison], label: str, bin_s: float, tolerance_s: float) -> Tally:
    """A bin is judged at its centre. There, a point counts as a bout of POINT_S."""
    rows, used = [], []
    for index, one in enumerate(comparisons):
        codings = filter(None, (one.reference, one.other, one.witness))
        codable = complement(np.vstack([coding.ignored(label) for coding in codings]), 0, one.duration)
        if not len(codable):
            continue
        require(
            one.duration / bin_s <= MAX_BINS,
            f"{one.duration:g} s is too long for bins of {bin_s:g} s. Check the unit.",
        )
        centres = (np.arange(np.ceil(one.duration / bin_s)) + 0.5) * bin_s
        centres = centres[covers(codable, centres)]
        events = [coding.events.labelled(label) for coding in (one.reference, one.other)]
        first, second = (codable_bouts(side, codable) for side in events)
        seconds = lengths(codable).sum()
        bins = count_outcomes(*(_active(side, codable, centres) for side in events))
        onsets = onset_outcomes(first[:, 0], second[:, 0], seconds, tolerance_s)
        rows.append(
            [seconds, *bins, *onsets, len(first), len(second), lengths(first).sum(), lengths(second).sum()]
        )
        used.append(index)
    table = np.array(rows, dtype=float).reshape(-1, 13)
    people = np.array([comparisons[index].person for index in used], dtype=str)
    return Tally(np.array(used, dtype=int), people, table[:, 0], *np.split(table[:, 1:], [4, 8, 10], axis=1))


def kappas(tallied: Tally) -> dict[str, Any]:
    """Pooled over recordings. Prevalence and the majority baseline are the reference's."""
    weights = person_weights(tallied.people.tolist())
    by_time = rates(weights @ tallied.bins)
    return {
        "recordings": len(tallied.people),
        "people": len(set(tallied.people)),
        "minutes": tallied.seconds.sum() / 60,
        "time_kappa": estimate(by_time["kappa"]),
        "event_kappa": estimate(rates(weights @ tallied.onsets)["kappa"]),
        **{name: estimate(by_time[name]) for name in ("prevalence", "accuracy", "majority")},
    }


def figures(tallied: Tally) -> dict[str, Any]:
    """The kappas, and the agreement on each recording's count and total duration."""
    weights, result = person_weights(tallied.people.tolist()), kappas(tallied)
    for name, pairs in (("count", tallied.counts), ("duration", tallied.durations)):
        first, second = pairs.T
        resampled = {"icc": icc(first, second, weights), **bland_altman(first, second, weights)}
        result[name] = {key: estimate(values) for key, values in resampled.items()} | {
            "pairs": pairs.round(3)
        }
    return result


def covariate_levels(covariates: Sequence[Mapping[str, str]]) -> dict[str, np.ndarray]:
    """For each covariate that divides the recordings, the level of each recording."""
    result = {}
    for name in dict.fromkeys(name for row in covariates for name in row):
        texts = [row.get(name, "") for row in covariates]
        spelling = {text.casefold(): text for text in sorted(texts, reverse=True)}
        levels = np.array([spelling[text.casefold()] or "not given" for text in texts])
        mark = numerals.proven_mark(texts) or "."
        numbers = [numerals.parse(text, mark) for text in texts]
        if len(spelling) > MAX_LEVELS and None not in numbers:
            values = np.array(numbers, dtype=float)
            median = np.nanmedian(values)
            levels = np.select(
                [values <= median, values > median], [f"up to {median:g}", f"over {median:g}"], "not given"
            )
        if 1 < len(set(levels)) <= MAX_LEVELS:
            result[name] = levels
    return result


def _active(events: Events, codable: np.ndarray, centres: np.ndarray) -> np.ndarray:
    if events.is_point.any():
        events = events[~events.is_point | covers(codable, events.spans[:, 0])].widened()
    return covers(events.spans, centres)


def _time_kappa(tallied: Tally) -> np.ndarray:
    return rates(person_weights(tallied.people.tolist()) @ tallied.bins)["kappa"]
