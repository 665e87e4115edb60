"""`compare` for two gaze runs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from dyadscope.errors import listed
from dyadscope.gaze.evaluation.comparison import NETWORK
from dyadscope.gaze.loading import load_study
from dyadscope.gaze.study import Case, GazeStudy, gaze_contents
from dyadscope.metrics.intervals import Pair
from dyadscope.metrics.participants import Verdicts
from dyadscope.runs import STUDY, Run
from experiments.fxs.evaluate import evaluate_on
from experiments.fxs.predictor import Predictor
from experiments.fxs.records import Record, read_outcome
from experiments.results import Paired, require_shared, require_study


@dataclass(frozen=True)
class _Tested:
    """One comparison's probabilities for people whom the model was not trained on."""

    case: Case
    splits: list[dict[str, float]]
    labels: Mapping[str, bool]
    families: Mapping[str, str]
    subjects: Mapping[str, str]

    @property
    def names(self) -> set[str]:
        return {name for split in self.splits for name in split}

    def verdicts(self, names: Collection[str], like: "_Tested") -> Verdicts:
        """Those of `names`, with the families and subjects of `like`."""
        splits = [{name: one for name, one in split.items() if name in names} for split in self.splits]
        return Verdicts.of_splits(list(filter(None, splits)), self.labels, like.families, like.subjects)


@dataclass(frozen=True)
class _HeldOut:
    cases: dict[str, _Tested]
    simulated: bool
    digests: dict[str, str] = field(default_factory=dict)  # of each one's gaze, where a study was read
    warnings: list[str] = field(default_factory=list)


def compare(a: Run, b: Run, study: Path | None, cache: Path | None) -> Paired:
    fingerprints = [run.manifest["identity"].get(STUDY) for run in (a, b)]
    same_study = not study and fingerprints[0] and fingerprints[0] == fingerprints[1]
    first, second = (_stored(run) if same_study else _held_out(run, study, cache) for run in (a, b))
    metrics, people, warnings, compared = dict[str, Pair](), set[str](), [], set[str]()
    for name, ours in first.cases.items():
        if (theirs := second.cases.get(name)) is None or theirs.case != ours.case:
            continue
        # Two studies may use the same names, so a participant must have the same gaze and group in both.
        shared = {
            one
            for one in ours.names & theirs.names
            if (ours.labels[one], first.digests.get(one)) == (theirs.labels[one], second.digests.get(one))
        }
        if shared:
            pairs = ours.verdicts(shared, ours).paired_with(theirs.verdicts(shared, ours))
            metrics |= {f"{name}/{figure}": pair for figure, pair in pairs.items()}
            sides = [{ours.subjects[one] for one in shared if ours.labels[one] == side} for side in (1, 0)]
            warnings.append(f"Shared: {len(sides[0])} of {name}, and {len(sides[1])} of {ours.case.control}.")
            people |= sides[0] | sides[1]
            compared.add(name)
    require_shared(a, b, people)
    if others := sorted((first.cases.keys() | second.cases.keys()) - compared):
        warnings.append(f"Not compared, as the runs share no test people for them: {listed(others)}.")
    simulated = first.simulated or second.simulated
    return Paired(len(people), metrics, simulated, [*first.warnings, *second.warnings, *warnings])


def _held_out(run: Run, study: Path | None, cache: Path | None) -> _HeldOut:
    """The run's stored test predictions if this is its own study, and otherwise new ones."""
    loaded, predictor = load_study(run.find_study(study), cache), Predictor(run)
    digests = {name: sequence.digest() for name, sequence in loaded.sequences.items()}
    if not run.exported and _is_own(predictor, stored := _stored(run), loaded):
        return replace(stored, digests=digests)
    require_study(run, study)
    new, probabilities, warnings, _ = evaluate_on(predictor, loaded, cache)
    cases = {
        case.name: _Tested(case, [probabilities[case.name]], new.labels(case), new.families(), new.subjects())
        for case in new.cases
    }
    return _HeldOut(cases, new.simulated, digests, [f"{run.folder}: {one}" for one in warnings])


def _stored(run: Run) -> _HeldOut:
    record, cases = run.predictor(Record), {}
    for one in record.cases:
        outcomes = [read_outcome(run, fit.name) for fit in one.fits]
        splits, labels = [outcome["models"][NETWORK] for outcome in outcomes], outcomes[0]["labels"]
        subjects = outcomes[0].get("subjects") or {name: name for name in labels}
        cases[one.case.name] = _Tested(one.case, splits, labels, outcomes[0]["families"], subjects)
    return _HeldOut(cases, record.simulated)


def _is_own(predictor: Predictor, stored: _HeldOut, study: GazeStudy) -> bool:
    """Whether the study has the gaze that the run was trained on, and its people in the same groups."""
    fingerprint = study.usable_for(predictor.record.eligibility.inputs).fingerprint()
    people = list(study.participants.values())
    return fingerprint == predictor.run.manifest["identity"].get(STUDY) or all(
        one.labels.items() <= study.labels(one.case).items()
        # As for a simulated run, names alone do not count.
        and replace(predictor.trained_on[name], simulated=True).among(people, gaze_contents(people))
        for name, one in stored.cases.items()
    )
