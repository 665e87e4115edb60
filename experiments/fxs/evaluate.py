"""`evaluate` for a gaze run."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from dyadscope.errors import listed, log_notices, require
from dyadscope.gaze.evaluation.comparison import NETWORK, Comparison
from dyadscope.gaze.evaluation.verdicts import COLUMNS, verdict_row
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.prediction_inputs import load_prediction_inputs
from dyadscope.gaze.preprocessing.encoding import choose_inputs
from dyadscope.gaze.report import sections as report
from dyadscope.gaze.study import Case, GazeStudy, Participant, gaze_contents
from dyadscope.io.tables import csv_text
from dyadscope.metrics.participants import Verdicts
from dyadscope.runs import Run
from experiments.fxs.predictor import Predictor
from experiments.fxs.results import backbone_name, gaze_metrics
from experiments.results import Results, left_out, unseen


class Tested(NamedTuple):
    study: GazeStudy  # with only the people and the cases that were tested
    probabilities: dict[str, dict[str, float]]  # by case, then by participant
    warnings: list[str]
    omitted: dict[str, Any]  # what metrics.json says of the rest


def evaluate(run: Run, study: Path, cache: Path | None) -> Results:
    predictor = Predictor(run)
    tested = evaluate_on(predictor, load_study(study, cache), cache)
    new, comparisons, rows = tested.study, [], []
    for case in new.cases:
        own, labels = tested.probabilities[case.name], new.labels(case)
        labels = {name: labels[name] for name in own}
        models = {NETWORK: Verdicts.of_splits([own], labels, new.families(), new.subjects())}
        backbone = backbone_name(predictor.architecture)
        comparisons.append(Comparison(case, labels, new.subjects(), 0, models, backbone=backbone))
        rows += [
            [*verdict_row(name, case, probability, None, False).values(), new.participants[name].group]
            for name, probability in own.items()
        ]
    name, encoding = run.folder.resolve().name, predictor.record.cases[0].fits[0].encoding
    origin = f"The run {name} was tested unchanged. A probability is the mean over the models of its splits."
    return Results(
        f"Gaze classification: the run {name} on {study.resolve().name}",
        [*report.warnings(new, comparisons), *tested.warnings],
        [table for comparison in comparisons for table in report.tables(new, comparison)],
        report.sections(new, comparisons, {}, encoding.lost_as if encoding.regions else None, origin),
        gaze_metrics(new, comparisons, encoding) | tested.omitted,
        {"predictions.csv": csv_text([*COLUMNS, "group"], rows).encode()},
    )


def evaluate_on(predictor: Predictor, study: GazeStudy, cache: Path | None) -> Tested:
    """Test the run on everyone in the study who is a fair test of it. The warnings name the rest."""
    log_notices(study.notices)
    run, record, people = predictor.run, predictor.record, list(study.participants.values())
    trained_on = predictor.trained_on_any
    seen = trained_on.among(people, gaze_contents(people))
    if record.setup.keys() - study.setup.keys():  # read as `predict` does, with the run's radius and the like
        read = load_prediction_inputs([study.root], predictor.setup, cache, record.shared_calibration)
        sequences = {one.name: one.sequence for one in read}
        people = [replace(one, sequence=sequences[one.name]) for one in people]
        seen |= trained_on.among(people, gaze_contents(people))
    new = unseen(run, study.root, people, seen)
    choose_inputs({one.name: one.sequence for one in new}, record.eligibility.inputs)
    declined = {one.name: why for one in new if (why := record.eligibility.objection(one.sequence))}
    log_notices(f"{name} is declined: {why}." for name, why in declined.items())

    cases, probabilities, tested = [], {}, dict[str, Participant]()
    for comparison in record.cases:
        case = comparison.case
        own = {one.name: one for one in new if case.includes(one) and one.name not in declined}
        if {one.group for one in own.values()} == {case.group, case.control}:
            cases.append(case)
            tested |= own
            sequences = {name: one.sequence for name, one in own.items()}
            probabilities[case.name] = predictor.probabilities(comparison.fits, sequences)
    untested = [one.case for one in record.cases if one.case not in cases]
    groups = sorted({one.group for one in people})
    require(
        cases,
        f"{run.folder} compares {listed([_in_words(case) for case in untested])}, and {study.root} has no "
        f"new participants with usable gaze on both sides. Its groups are {listed(groups)}. Name them as the "
        "run does, or fine-tune it with --from_run.",
    )
    unknown = sorted(set(groups) - {g for one in record.cases for g in (one.case.group, one.case.control)})
    others = [
        one.name for one in new if not (one.name in tested or one.name in declined or one.group in unknown)
    ]
    reasons = {
        "Not scored, as the run does not know these groups": unknown,
        "Not scored, as the study has nobody to test on one side": [_in_words(case) for case in untested],
        "Declined, as their gaze is too short or unlike the run's, so no figure holds for them": list(
            declined
        ),
        "Left out, as no tested comparison takes them in": others,
    }
    simulated = study.simulated or record.simulated
    return Tested(
        replace(study, participants=tested, cases=tuple(cases), simulated=simulated),
        probabilities,
        left_out(trained_on, seen, reasons),
        {
            "left_out": sorted(seen),
            "not_scored": [*unknown, *(case.name for case in untested)],
            "declined": declined,
        },
    )


def _in_words(case: Case) -> str:
    limits = ", ".join(f"{covariate} {value}" for covariate, value in case.only.items())
    return f"{case.group} against {case.control}" + f" ({limits})" * bool(limits)
