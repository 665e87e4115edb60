"""How well one fact about a participant, other than where they looked, predicts the group."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from dyadscope.gaze.study import GazeStudy, Participant
from dyadscope.io.spelling import label_key
from dyadscope.splits import Split

LENGTH, LOST_SHARE, NO_FACE_SHARE = "recording length", "share of lost samples", "share of time with no face"
RATE, SCALE, CENTRE, NOISE = EQUIPMENT = (
    "sampling rate",
    "scale of coordinates",
    "centre of coordinates",
    "tracker noise",
)

# A confound comes near the model when it has this share of the model's lead in AUC over chance.
NEAR = 2 / 3
_LEAST_AUC = 0.6
_NEIGHBOURS = 5
_CLEAR_AUC = 0.8  # at which a measure tells the groups apart, whatever a model does
_CLEAR_ERRORS = 2.8  # standard errors from chance
_UNEVEN_RATES_AUC = 0.7  # a rate is exact, so a smaller difference is already a fact


def confounds_of(people: Sequence[Participant]) -> dict[str, dict[str, float | str]]:
    """Each confound's value for each person, the equipment first."""
    found: dict[str, dict[str, float | str]] = {
        name: {person: _logarithm(value) for person, value in values.items()}
        for name, values in _equipment_of(people).items()
    }
    found[LENGTH] = {person.name: math.log(person.sequence.seconds) for person in people}
    found[LOST_SHARE] = {person.name: person.sequence.lost_share for person in people}
    if any(person.sequence.no_face_share for person in people):
        found[NO_FACE_SHARE] = {person.name: person.sequence.no_face_share for person in people}
    for covariate in people[0].covariates:
        found[f"{covariate} (covariate)" if covariate in found else covariate] = {
            person.name: person.measures.get(covariate, label_key(person.covariates[covariate]))
            for person in people
        }
    return found


def predict_alone(
    values: Mapping[str, float | str], labels: Mapping[str, bool], split: Split
) -> dict[str, float]:
    """The test people's probabilities, from a logistic regression on the training people's values.

    Where one group lies on both sides of the other, the training people with the nearest values vote instead.
    """
    from sklearn.linear_model import LogisticRegression  # slow to import, and `check` does without it

    train, test = (np.array([values[person] for person in side]) for side in (split.train, split.test))
    is_case = np.array([labels[person] for person in split.train])
    if train.dtype.kind == "U":
        levels = np.unique(train)
        inputs = [side[:, None] == levels for side in (train, test)]
    else:
        finite = np.isfinite(train)
        known = train[finite]
        in_order, by_neighbours = _separation(known, is_case[finite])
        if by_neighbours >= max(_CLEAR_AUC, in_order + 0.1):
            shares = _neighbours_vote(np.abs(test[:, None] - known), is_case[finite])
            return dict(zip(split.test, shares.round(9).tolist(), strict=True))
        centre, spread = (known.mean(), known.std()) if len(known) and known.std() > 1e-9 else (0, np.inf)
        inputs = [
            np.stack([np.nan_to_num((side - centre) / spread), ~np.isfinite(side)], 1)
            for side in (train, test)
        ]
    model = LogisticRegression(C=10, class_weight="balanced").fit(inputs[0], is_case)
    return dict(zip(split.test, model.predict_proba(inputs[1])[:, 1].round(9).tolist(), strict=True))


def comes_near(confound_auc: float, model_auc: float) -> bool:
    return confound_auc >= _LEAST_AUC and confound_auc - 0.5 >= NEAR * (model_auc - 0.5)


def equipment_warnings(study: GazeStudy) -> list[str]:
    """Warn of each comparison whose groups differ in their equipment. It needs no training."""
    texts = []
    for case in study.cases:
        labels = study.labels(case)
        differences = []
        # One visit of each child, so that repeats do not pass for more people.
        children = {study.participants[name].subject: study.participants[name] for name in labels}
        for name, own in _equipment_of(list(children.values())).items():
            known = {person: value for person, value in own.items() if value > 0}
            values, is_case = np.array([*known.values()]), np.array([labels[one] for one in known], bool)
            if _tells_apart(name, np.log(values), is_case):
                cases, controls = (_span(values[is_case == side], name == RATE) for side in (True, False))
                differences.append(f"{name} ({cases} against {controls})")
        if differences:
            texts.append(
                f"Possible confound: {case.name} and {case.control} differ in {', '.join(differences)}. "
                "A model can learn that in place of how they look. Check that both groups had the same "
                "tracker, screen and units."
            )
    return texts


def _equipment_of(people: Sequence[Participant]) -> dict[str, dict[str, float]]:
    """The measures that anyone has. Rates keep two digits, since 59.9 and 60.1 Hz are one tracker's."""
    equipment = {person.name: person.sequence.equipment for person in people}
    found = {
        RATE: {name: float(f"{one.rate_hz:.2g}") for name, one in equipment.items()},
        SCALE: {name: one.scale for name, one in equipment.items()},
        CENTRE: {name: one.centre for name, one in equipment.items()},
        NOISE: {name: one.noise for name, one in equipment.items()},
    }
    return {name: values for name, values in found.items() if not all(map(math.isnan, values.values()))}


def _tells_apart(name: str, values: np.ndarray, is_case: np.ndarray) -> bool:
    if is_case.all() or not is_case.any():
        return False
    auc = max(_separation(values, is_case))
    if name == RATE and len(np.unique(values)) <= max(2, len(values) / 3):
        return auc >= _UNEVEN_RATES_AUC
    error = math.sqrt((len(values) + 1) / (12 * is_case.sum() * (~is_case).sum()))
    return auc >= max(_CLEAR_AUC, 0.5 + _CLEAR_ERRORS * error)


def _separation(values: np.ndarray, is_case: np.ndarray) -> tuple[float, float]:
    """The AUC of the values' order in either direction, and that of a vote by each person's neighbours."""
    if is_case.all() or not is_case.any():
        return 0.5, 0.5
    in_order, by_neighbours = _auc(values, is_case), 0.5
    if min(is_case.sum(), (~is_case).sum()) >= 4:
        apart = np.abs(values[:, None] - values)
        np.fill_diagonal(apart, np.inf)
        by_neighbours = _auc(_neighbours_vote(apart, is_case), is_case)
    return max(in_order, 1 - in_order), by_neighbours


def _neighbours_vote(apart: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """The cases' share of each row's nearest people, ties included, with both groups weighted equally."""
    count = min(_NEIGHBOURS, is_case.sum() // 2, (~is_case).sum() // 2)
    near = apart <= np.partition(apart, count - 1, axis=1)[:, count - 1, None]
    cases, controls = (near[:, side].mean(1) + 0.1 / len(is_case) for side in (is_case, ~is_case))
    return cases / (cases + controls)


def _auc(values: np.ndarray, is_case: np.ndarray) -> float:
    return float(np.sign(values[is_case, None] - values[~is_case]).mean() + 1) / 2


def _logarithm(value: float) -> float:
    return math.log(value) if value > 0 else math.nan


def _span(values: np.ndarray, in_hertz: bool) -> str:
    ends = dict.fromkeys(f"{float(f'{value:.3g}'):g}" for value in (values.min(), values.max()))
    return " to ".join(ends) + " Hz" * in_hertz
