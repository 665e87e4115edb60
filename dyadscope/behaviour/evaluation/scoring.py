"""Two codings of the same recordings, compared: AP of the ranking, and agreement of the bouts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dyadscope.behaviour.evaluation.agreement import Agreement
from dyadscope.behaviour.evaluation.codings import Codings
from dyadscope.behaviour.evaluation.declined import declined_metrics
from dyadscope.behaviour.evaluation.run_metrics import ap_metrics
from dyadscope.behaviour.evaluation.uncoded import limited_to, searched
from dyadscope.behaviour.splitting import independently_coded
from dyadscope.behaviour.study import Recording
from dyadscope.errors import Problems, listed, require, suggest
from dyadscope.events import CodedBy, Coding, Events
from dyadscope.metrics.ap import match


@dataclass(frozen=True)
class Scoring:
    recordings: list[Recording]  # in name order, with the reference coding
    others: dict[str, Coding]
    ranked: bool = False

    @classmethod
    def of(
        cls, truth: Codings, other: Codings, subset: str | None, problems: Problems, everyone: bool = False
    ) -> "Scoring":
        """Pair the recordings of two codings.

        The recordings that both hold or, if `other` is complete, all in the subsets that it touches.
        """
        shared = truth.recordings.keys() & other.recordings.keys()
        require(
            shared or (other.complete and not other.recordings),
            f"The two codings share no recording: the first has {next(iter(truth.recordings), None)!r}, and "
            f"the second {next(iter(other.recordings), None)!r}. Check the names.",
        )
        subsets = {(truth.recordings[name].subset or "").lower() for name in shared or truth.recordings}
        chosen = [
            item
            for name, item in sorted(truth.recordings.items())
            if (item.subset or "").lower() in ({subset.lower()} if subset else subsets)
            and (other.complete or name in shared)
        ]
        require(
            chosen,
            f"No recording of both codings is in the subset {subset!r}. "
            + (
                suggest(subset or "", subsets - {""}) or "For a run's test people, score its predictions.csv."
            ),
        )
        require(
            any(item.is_coded or not item.duration for item in chosen),
            "\n".join(["No recording of both codings has any coded time in the first.", *problems.notices]),
        )
        chosen = [item for item in chosen if item.is_coded or not item.duration]
        if not everyone:
            chosen = _fair_test(chosen, truth, other, problems)
        if missing := [item.name for item in chosen if item.name not in shared]:
            problems.notices.append(
                f"Recordings absent from the second file count as having no detections: {len(missing)}."
            )
        recordings, others, nothing = [], {}, Coding(Events.of(), coded_by=CodedBy.MODEL)
        for item in chosen:
            found = other.recordings.get(item.name) or replace(item, coding=nothing)
            others[item.name] = found.coding
            covariates = item.covariates | {"subset": item.subset or ""}
            duration = item.coding.duration or found.coding.duration or max(item.duration, found.duration)
            recordings.append(replace(item, duration=duration, covariates=covariates))
        if unknown := [item for item in chosen if not (item.coding.duration or others[item.name].duration)]:
            problems.notices.append(
                f"Recordings of unknown length are taken to end at their last event: {len(unknown)}."
            )
        sides = sorted({item.subset or "none" for item in chosen})
        scored = any((coding.events.scores != 1).any() for coding in others.values())
        if len(sides) > 1 and scored and (everyone or not other.in_training):
            problems.notices.append(
                f"This pools the subsets {', '.join(sides)}. A model does better where it was trained: "
                "choose one with --subset."
            )
        return cls(recordings, others, other.ranked)

    def on_all_time(self) -> "Scoring":
        def whole(coding: Coding) -> Coding:
            return Coding(coding.events, duration=coding.duration, coded_by=coding.coded_by)

        return Scoring(
            [
                replace(
                    item,
                    coding=whole(item.coding),
                    second_coding=item.second_coding and whole(item.second_coding),
                )
                for item in self.recordings
            ],
            {name: whole(coding) for name, coding in self.others.items()},
            self.ranked,
        )

    @property
    def behaviours(self) -> list[str]:
        codings = [*(item.coding for item in self.recordings), *self.others.values()]
        return sorted({label for coding in codings for label in coding.events.labels.tolist()})

    @property
    def is_ranking(self) -> bool:
        """Whether the other coding holds overlapping, scored candidates, and not final bouts."""
        return self.ranked or any(coding.events.is_ranking for coding in self.others.values())

    def coded_by(self) -> dict[str, dict[str, int]]:
        """Count each coding's recordings by who coded them."""
        sides = {"truth": [item.coding for item in self.recordings], "other": self.others.values()}
        return {side: dict(Counter(str(one.coded_by) for one in codings)) for side, codings in sides.items()}

    def ap(self, thresholds: Sequence[float]) -> dict[str, Any]:
        """Compute average precision, without the time that either coder left uncoded.

        A bout that a model declined to code is a bout that it missed.
        """
        truth = {
            item.name: limited_to(item.coding, searched(self.others[item.name])) for item in self.recordings
        }
        found = {name: coding.coded_events() for name, coding in self.others.items()}
        return ap_metrics(
            match(truth, found, thresholds), [item.person for item in self.recordings], thresholds
        )

    def declined(self) -> dict[str, dict[str, Any]]:
        return declined_metrics(self.recordings, self.others, self.behaviours)

    def agreement(self, bin_s: float, tolerance_s: float) -> dict[str, Any]:
        return Agreement(self.recordings, self.others, self.behaviours, bin_s, tolerance_s).metrics()


def _fair_test(
    chosen: list[Recording], truth: Codings, other: Codings, problems: Problems
) -> list[Recording]:
    """Leave out what would inflate a model's score: its training people, and codings made from pre-codes."""
    if all(item.coding.coded_by is CodedBy.MODEL for item in chosen) and all(
        item.coding.coded_by is CodedBy.MODEL for item in other.recordings.values()
    ):
        return chosen  # two models are compared, and neither is tested
    marked = (truth.in_training | other.in_training) & truth.recordings.keys()
    trained = {truth.recordings[name].person for name in marked}
    unseen = [item for item in chosen if item.person not in trained]
    require(
        unseen,
        "The model was trained on everyone who would be scored, so this is no test of it. Predict other "
        "people, or score the run's predictions.csv. To score these all the same, add --include-trained.",
    )
    if names := [item.name for item in chosen if item.person in trained]:
        problems.notices.append(f"Left out, as the model was trained on these people: {listed(names)}.")
    if not any(item.coding.coded_by is CodedBy.MODEL for item in other.recordings.values()):
        return unseen
    fair = independently_coded(unseen)
    if names := sorted({item.name for item in unseen} - {item.name for item in fair}):
        problems.notices.append(f"Left out, as their coders began from pre-codes: {listed(names)}.")
    return fair
