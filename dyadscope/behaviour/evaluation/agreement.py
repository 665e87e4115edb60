"""How well two coders, human or model, agree on each behaviour, in the time that both could code."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dyadscope.behaviour.evaluation.tallies import Tally, tally
from dyadscope.behaviour.evaluation.uncoded import both_coded, double_coded
from dyadscope.behaviour.study import Recording
from dyadscope.events import Coding
from dyadscope.io import numerals
from dyadscope.metrics.agreement import bland_altman, icc
from dyadscope.metrics.intervals import Estimate, Resamples
from dyadscope.metrics.rates import defined_mean, rates, ratio

BIN_S = 0.1
TOLERANCE_S = 0.5
MAX_LEVELS = 8  # of a covariate. One with more is cut at its median if numeric, and otherwise left out


class Agreement:
    """The agreement between `others` and each recording's own coding."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        others: Mapping[str, Coding],
        behaviours: Sequence[str],
        bin_s: float = BIN_S,
        tolerance_s: float = TOLERANCE_S,
    ) -> None:
        self.recordings, self.others, self.behaviours = recordings, others, behaviours
        self.bin_s, self.tolerance_s = bin_s, tolerance_s
        self.tallies = self._tally(recordings, others)

    def metrics(self) -> dict[str, Any]:
        """Compute agreement overall, by covariate, and beside the second coder if there is one."""
        return {
            "bin_s": self.bin_s,
            "tolerance_s": self.tolerance_s,
            "behaviours": _metrics(self.tallies),
            "by_covariate": {
                name: {
                    level: {
                        label: _kappas(one[levels[one.recordings] == level])
                        for label, one in self.tallies.items()
                    }
                    for level in np.unique(levels).tolist()
                }
                for name, levels in covariate_levels([item.covariates for item in self.recordings]).items()
            },
        } | self._beside_second_coder()

    def amounts(self) -> dict[str, dict[str, Any]]:
        """Total the bouts and their seconds, and give the other coding's relative bias in each."""
        result = {}
        for label, one in self.tallies.items():
            resamples = Resamples(one.people)
            counts, seconds = resamples.total(one.counts), resamples.total(one.durations)
            result[label] = {
                "coded_count": int(counts[0, 0]),
                "model_count": int(counts[0, 1]),
                "count_bias": resamples.estimate(ratio(counts[:, 1], counts[:, 0]) - 1),
                "coded_s": seconds[0, 0],
                "model_s": seconds[0, 1],
                "duration_bias": resamples.estimate(ratio(seconds[:, 1], seconds[:, 0]) - 1),
            }
        return result

    def by_recording(self) -> np.ndarray:
        """Each recording's time-based kappa, as a mean over behaviours."""
        kappas = np.full((len(self.tallies), len(self.recordings)), np.nan)
        for row, one in zip(kappas, self.tallies.values(), strict=True):
            row[one.recordings] = rates(one.bins)["kappa"]
        return defined_mean(kappas, axis=0)

    def _tally(self, recordings: Sequence[Recording], others: Mapping[str, Coding]) -> dict[str, Tally]:
        codings = [others[item.name] for item in recordings]
        return tally(recordings, codings, self.behaviours, self.bin_s, self.tolerance_s)

    def _beside_second_coder(self) -> dict[str, Any]:
        """Both `others` and the second coder against the first, in the time that all three coded."""
        shared = [both_coded(item, self.others[item.name]) for item in double_coded(self.recordings)]
        if not shared:
            return {}
        ours = self._tally(shared, self.others)
        humans = self._tally(shared, {item.name: item.second_coding for item in shared if item.second_coding})
        gaps = {label: _gap(ours[label], humans[label]) for label in self.behaviours}
        return {"second_coder": {"other": _metrics(ours), "human": _metrics(humans), "time_kappa_gap": gaps}}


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


def _kappas(tallied: Tally) -> dict[str, Any]:
    """Pooled over recordings. Prevalence and the majority baseline are the reference's."""
    resamples = Resamples(tallied.people)
    by_time = rates(resamples.total(tallied.bins))
    return {
        "recordings": len(tallied.people),
        "people": len(set(tallied.subjects)),
        "minutes": tallied.seconds.sum() / 60,
        "time_kappa": resamples.estimate(by_time["kappa"]),
        "event_kappa": resamples.estimate(rates(resamples.total(tallied.onsets))["kappa"]),
        **{name: resamples.estimate(by_time[name]) for name in ("prevalence", "accuracy", "majority")},
    }


def _metrics(tallies: Mapping[str, Tally]) -> dict[str, dict[str, Any]]:
    return {label: _kappas(one) | _by_recording(one) for label, one in tallies.items()}


def _by_recording(tallied: Tally) -> dict[str, dict[str, Any]]:
    """Agreement on each recording's rate a minute and proportion, and on the totals behind them.

    Any two coders find more in a longer recording, so the totals have no ICC but that of their rates.
    """
    resamples, seconds, metrics = Resamples(tallied.people), tallied.seconds[:, None], {}
    for total, totals, relative, values in (
        ("count", tallied.counts, "rate", 60 * tallied.counts / seconds),
        ("duration", tallied.durations, "proportion", tallied.durations / seconds),
    ):
        reliability = resamples.estimate(icc(values[:, 0], values[:, 1], resamples))
        for name, pairs in ((relative, values), (total, totals)):
            differences = bland_altman(pairs[:, 0], pairs[:, 1], resamples)
            estimates = {key: resamples.estimate(one) for key, one in differences.items()}
            metrics[name] = {"icc": reliability, **estimates, "pairs": pairs.round(6)}
    return metrics


def _gap(ours: Tally, theirs: Tally) -> Estimate:
    resamples = Resamples(ours.people)
    one, other = (rates(resamples.total(side.bins))["kappa"] for side in (ours, theirs))
    return resamples.estimate(one - other)
