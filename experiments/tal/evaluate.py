"""`evaluate` for a behaviour run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dyadscope.behaviour.copies import contents
from dyadscope.behaviour.evaluation.run_metrics import RunMetrics, TestedSplit
from dyadscope.behaviour.loading import load_for_training
from dyadscope.behaviour.report.methods import evaluation_methods
from dyadscope.behaviour.report.sections import BehaviourReport
from dyadscope.behaviour.report.streams import reliance
from dyadscope.behaviour.splitting import independently_coded
from dyadscope.behaviour.study import BehaviourStudy, Recording, coded_behaviours
from dyadscope.errors import listed, log_notices, require
from dyadscope.events import Coding, Events
from dyadscope.io.records import parse_record
from dyadscope.metrics.ap import THRESHOLDS
from dyadscope.reports.blocks import SIMULATED
from dyadscope.runs import MANIFEST, Run
from experiments.results import Results, left_out, unseen
from experiments.tal.inputs import check_features, with_run_features
from experiments.tal.predictor import Predictor
from experiments.tal.results import prediction_files


def evaluate(run: Run, study: Path, cache: Path | None) -> Results:
    evaluation, warnings = evaluate_on(run, load_for_training(study), cache)
    report, name = BehaviourReport(evaluation), run.folder.resolve().name
    return Results(
        f"Behaviour localization: the run {name} on {study.resolve().name}",
        warnings,
        report.tables(),
        report.sections(evaluation_methods(evaluation, name)),
        evaluation.metrics,
        prediction_files(evaluation, evaluation.recordings),
    )


def evaluate_on(run: Run, study: BehaviourStudy, cache: Path | None) -> tuple[RunMetrics, list[str]]:
    """Test the run on all that is a fair test of it in the study. The warnings name the rest."""
    log_notices(study.notices)
    predictor = Predictor(run)
    known, coded = list(predictor.decoder.thresholds), coded_behaviours(study.recordings)
    shared = [label for label in coded if label in known]
    require(
        shared,
        f"{run.folder} finds {listed(known)}, and {study.root} has codes for {listed(coded) or 'nothing'}. "
        "Give shared behaviours the same names, or fine-tune the run with --from_run.",
    )
    recordings = [item for one in study.recordings if (item := with_behaviours(one, shared)).is_coded]
    seen = predictor.trained_on.among(study.recordings, contents(study.recordings))
    new = unseen(run, study.root, recordings, seen)
    for item in new:
        check_features(predictor, item)
    new = with_run_features(predictor, {study.root: new}, cache)
    seen |= predictor.trained_on.among(new, contents(new))  # a video may give features that the run knows
    tested = independently_coded(new := unseen(run, study.root, new, seen))
    predictions = {
        item.name: predictor(item).limited_to(shared) for item in tqdm(tested, unit="recording", delay=2)
    }

    tested = list(map(predictor.on_steps, tested))
    fold = TestedSplit({"test": tested}, predictor.decoder.limited_to(shared), {}, predictions)
    evaluation = RunMetrics(replace(study, recordings=tuple(tested)), [fold], tious_of(run))
    scored = evaluation.study.behaviours
    require(
        scored, f"{study.root}: the people who can be tested have no event of {listed(shared)}. Add others."
    )
    reasons = {
        "Not scored, as the run does not know them": sorted(set(coded) - set(known)),
        "Not scored, as the test recordings have no event of them": sorted(set(known) - set(scored)),
        "Left out, as their coders began from pre-codes": sorted({r.name for r in new} - predictions.keys()),
    }
    simulated = study.simulated or predictor.record.simulated
    evaluation.metrics |= {
        "simulated": simulated,
        "left_out": sorted(seen),
        "not_scored": sorted({*known, *coded} - set(scored)),
    }
    if relied := reliance([inputs for _, inputs, _ in predictor.models if inputs]):
        evaluation.metrics["streams"] = {label: relied[label] for label in scored}
    return evaluation, [SIMULATED] * simulated + left_out(predictor.trained_on, seen, reasons)


def tious_of(run: Run) -> Sequence[float]:
    """The t-IoU thresholds that the run was trained with."""
    stored = run.manifest["identity"].get("protocol.tious", THRESHOLDS)
    return parse_record(tuple[float, ...], stored, run.folder / MANIFEST)


def with_behaviours(item: Recording, labels: Sequence[str]) -> Recording:
    """The recording as if only these behaviours had been coded."""

    def limited(coding: Coding) -> Coding:
        uncoded = {label: coding.ignored(label) for label in labels if coding.ignore_by_label}
        return replace(coding, events=_labelled(coding.events, labels), ignore_by_label=uncoded)

    second = item.second_coding and limited(item.second_coding)
    return replace(item, coding=limited(item.coding), second_coding=second)


def _labelled(events: Events, labels: Sequence[str]) -> Events:
    return events[np.isin(events.labels, labels)]
