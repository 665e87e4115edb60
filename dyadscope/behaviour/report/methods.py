"""The methods paragraph of a behaviour report, in which every sentence follows from the run."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dyadscope import __version__
from dyadscope.behaviour.checking import coverage
from dyadscope.behaviour.decoding.bouts import BoutDecoder
from dyadscope.behaviour.evaluation.declined import any_declined
from dyadscope.behaviour.evaluation.run_metrics import RunMetrics
from dyadscope.behaviour.evaluation.uncoded import double_coded
from dyadscope.behaviour.report.verdicts import counted, percent
from dyadscope.behaviour.study import Recording
from dyadscope.events import POINT_S, CodedBy, Coding
from dyadscope.metrics.intervals import DRAWS, MIN_PEOPLE
from dyadscope.people import count_subjects
from dyadscope.spans import lengths

BySubset = Mapping[str, Sequence[Recording]]
Histories = Mapping[str, Sequence[Mapping[str, float]]]

_MAKERS = {
    CodedBy.PERSON: "a person",
    CodedBy.CORRECTED: "a person from a model's pre-codes",
    CodedBy.MODEL: "a model alone",
}


@dataclass(frozen=True)
class Procedure:
    """What was fitted, as far as the results do not show it."""

    network: str  # as in "a one-layer transformer encoder"
    preset: str
    seed: int
    members: int
    per_behaviour: bool
    streams: Sequence[str]  # none for features that were made elsewhere
    parent: str | None = None  # what `fine_tuning` says of the run that training started from


def methods(evaluation: RunMetrics, histories: Histories, procedure: Procedure) -> str:
    """The paragraph for a training run."""
    study, splits = evaluation.study, [fold.by_subset for fold in evaluation.folds]
    coded = [item for item in study.recordings if item.is_coded]
    learnt = {item for by_subset in splits for item in (*by_subset["train"], *by_subset["val"])}
    sentences = [
        "These data are simulated." if study.simulated else "",
        *_data(coded, study.behaviours),
        "Each behaviour was learnt and scored only in the time in which it was coded and could be judged.",
        *(_one_split(splits[0]) if len(splits) == 1 else _folds(coded, splits)),
        "No family was divided between training, validation and test." if _has_families(coded) else "",
        f"The training and validation recordings were coded {_made_by(item.coding for item in learnt)}, "
        f"and the test recordings {_made_by(item.coding for item in evaluation.recordings)}.",
        *_second_coder(evaluation.recordings),
        *_model(coded, procedure, evaluation.metrics.get("streams", {})),
        *_choices(evaluation.decoder, histories, study.behaviours),
        *_scoring(coded, evaluation.metrics["test"]),
    ]
    return " ".join(filter(None, sentences))


def evaluation_methods(evaluation: RunMetrics, run: str) -> str:
    """The paragraph for a finished run that was tested on another study."""
    study, tested = evaluation.study, evaluation.recordings
    sentences = [
        "These data are simulated." if study.simulated else "",
        f"With dyadscope {__version__}, we tested the models of the run {run}, with their weights and "
        "thresholds unchanged.",
        *_data(tested, study.behaviours, "test set"),
        f"The recordings were coded {_made_by(item.coding for item in tested)}.",
        "Each behaviour was scored only in the time in which it was coded and could be judged.",
        *_second_coder(tested),
        *_scoring(tested, evaluation.metrics["test"]),
        "The detector that ignores the features was given each behaviour's median length in this set.",
    ]
    return " ".join(filter(None, sentences))


def _data(coded: Sequence[Recording], behaviours: Sequence[str], what: str = "study") -> Iterable[str]:
    minutes = sum(float(lengths(item.coded_spans).sum()) for item in coded) / 60
    yield (
        f"The {what} held {counted(len(coded), 'coded recording')} of {_participants(coded)} "
        f"({minutes:.1f} codable minutes), coded for {', '.join(behaviours)}."
    )
    for label in behaviours:
        recordings, own = coverage(coded, label)
        if f"{own:.1f}" != f"{minutes:.1f}":
            yield f"For {label}, {own:.1f} minutes of {_participants(recordings)} were codable."


def _one_split(by_subset: BySubset) -> Iterable[str]:
    yield (
        f"We trained on {_participants(by_subset['train'])}, validated on {count_subjects(by_subset['val'])} "
        f"and tested on {counted(count_subjects(by_subset['test']), 'other')}."
    )
    subsets = {role: _subsets(recordings) for role, recordings in by_subset.items()}
    for role, name in (("val", "validation"), ("test", "test")):
        is_stated = subsets[role].isdisjoint({None, "train", *subsets["train"]})
        yield f"The {name} set was {'named by the study' if is_stated else 'drawn at random'}."


def _subsets(recordings: Sequence[Recording]) -> set[str | None]:
    """The subsets that the study gives these people, with None for anyone who has none."""
    stated = {item.person: item.subset for item in recordings if item.subset}
    return {stated.get(item.person) for item in recordings}


def _folds(coded: Sequence[Recording], splits: Sequence[BySubset]) -> Iterable[str]:
    tested = [item for by_subset in splits for item in by_subset["test"]]
    yield (
        f"We used {len(splits)}-fold cross-validation, in which {_participants(tested)} were each tested "
        "once, with validation data held out of each fold's training data."
    )
    if any(item.subset for item in coded):
        yield "The folds ignored the study's own subsets."


def _second_coder(tested: Sequence[Recording]) -> Iterable[str]:
    if second := [item.second_coding for item in double_coded(tested) if item.second_coding]:
        yield (
            f"A second coder coded {len(second)} of the test recordings, and was compared with the first "
            f"on the same spans as the model. Those codes were made {_made_by(second)}."
        )


def _made_by(codings: Iterable[Coding]) -> str:
    counts = Counter(coding.coded_by for coding in codings)
    return " or ".join(
        f"by {words}" + (f" ({counts[maker]})" if len(counts) > 1 else "")
        for maker, words in _MAKERS.items()
        if counts[maker]
    )


def _model(coded: Sequence[Recording], procedure: Procedure, streams: Mapping[str, Any]) -> Iterable[str]:
    read = list(dict.fromkeys(name for row in streams.values() for name in row["reads"]))
    channels = counted(coded[0].stored.channels, "channel")
    features = f"{' and '.join(procedure.streams) or 'ready-made'} features of {channels}"
    steps = _range([item.stored.grid.step_s for item in coded], ".3f")
    fitted = "fine-tuned" if procedure.parent else "fitted"
    yield (
        f"With dyadscope {__version__}, we {fitted} {procedure.network}, "
        f"{'one for each behaviour' if procedure.per_behaviour else 'one for all behaviours'}, "
        f"to {'the streams ' + ', '.join(read) if read else features} at steps of {steps} s."
    )
    if read:
        yield (
            "Ridge regressions, cross-validated within the training data, chose these streams, and the "
            "network read their scores beside the streams' leading components."
        )
    if centred := [label for label, row in streams.items() if row["centred"]]:
        yield f"For {', '.join(centred)}, some streams were partly centred on each recording's own mean."
    yield procedure.parent or ""
    yield (
        f"Settings started from the preset {procedure.preset}, with seed {procedure.seed}, "
        "and the run's config.yaml lists them all."
    )
    if procedure.members > 1:
        yield f"Each model was fitted from {procedure.members} seeds, and their outputs were averaged."


def _choices(decoder: BoutDecoder, histories: Histories, behaviours: Sequence[str]) -> Iterable[str]:
    refits = [len(rows) for name, rows in histories.items() if name.endswith("-refit")]
    fits = [rows for name, rows in histories.items() if not name.endswith("-refit")]
    chosen = sum(any(not math.isnan(row.get("val/mAP", math.nan)) for row in rows) for rows in fits)
    kept = "the weights with the best validation mAP were kept" if chosen else "the last weights were kept"
    if 0 < chosen < len(fits):
        kept += f", or the last in {len(fits) - chosen} of {len(fits)} fits that had no validation score"
    yield f"Training ran for {_epochs(list(map(len, fits)))}, and {kept}."
    if (fixed := decoder.decoding.threshold) is not None:
        yield f"The threshold for final bouts was fixed at {fixed:g}."
    else:
        yield "With them, thresholds were chosen on validation data for the behaviours that occurred there."
    for group in decoder.partitions:
        yield (
            f"As {', '.join(group)} filled the coded training time, each moment that the model coded was "
            "given to exactly one of them."
        )
    if refits:
        yield f"Training then went on for {_epochs(refits)} on training and validation data together."
    yield "Test data had no part in choosing the weights or thresholds that were tested on them."
    if unseen := [label for label in behaviours if label not in decoder.thresholds]:
        yield f"The training data held no event of {', '.join(unseen)}, which the model never predicts."


def _scoring(coded: Sequence[Recording], test: Mapping[str, Any]) -> Iterable[str]:
    events = (item.coding.events for item in coded)
    if points := sorted({label for own in events for label in own.labels[own.is_point].tolist()}):
        yield (
            f"Point events ({', '.join(points)}) counted as bouts of {POINT_S:g} s in training, "
            "time-based kappa, step metrics and average precision."
        )
    yield (
        "We measured agreement with the coder for each behaviour by Cohen's kappa over pooled bins of "
        f"{test['agreement']['bin_s']:g} s, by an event-based kappa in which onsets matched one to one "
        f"within {test['agreement']['tolerance_s']:g} s, and by ICC(2,1) and Bland–Altman limits for each "
        "recording's bouts a minute and proportion of codable time."
    )
    yield (
        "Ranked detections were scored by average precision at temporal IoU "
        f"{', '.join(key for key in test['mAP'] if key != 'mean')}."
    )
    if any_declined(test["declined"]):
        shares = {label: row["share"].value for label, row in test["declined"].items() if row["codable_s"]}
        yield (
            "The model could decline to code. Of the test time that the coder could code, it declined "
            f"{', '.join(f'{percent(share)} for {label}' for label, share in shares.items())}. Agreement and "
            "step metrics cover the time that both coded, and in average precision a declined bout is missed."
        )
    unit = "families" if _has_families(coded) else "participants"
    yield (
        f"Intervals are 95 % expanded percentile intervals from {DRAWS} resamples of {unit}, each with all "
        f"of their test recordings, and are not given for fewer than {MIN_PEOPLE} {unit}."
    )


def _has_families(recordings: Sequence[Recording]) -> bool:
    return len({item.person for item in recordings}) < count_subjects(recordings)


def _participants(recordings: Sequence[Recording]) -> str:
    families = counted(len({item.person for item in recordings}), "family", "families")
    return counted(count_subjects(recordings), "participant") + f" from {families}" * _has_families(
        recordings
    )


def _epochs(counts: Sequence[int]) -> str:
    return f"{_range(counts, 'd')} epoch{'s' * (max(counts) > 1)}"


def _range(values: Sequence[float], style: str) -> str:
    return " to ".join(dict.fromkeys(format(value, style) for value in (min(values), max(values))))
