"""How well one fact about a participant, other than where they looked, predicts the group."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from dyadscope.gaze.study import Participant
from dyadscope.spelling import label_key
from dyadscope.splits import Split

LENGTH, LOST_SHARE, NO_FACE_SHARE = "recording length", "share of lost samples", "share of time with no face"

# A confound comes near the model when it has this share of the model's lead in AUC over chance.
NEAR = 2 / 3
_LEAST_AUC = 0.6


def confounds_of(people: Sequence[Participant]) -> dict[str, dict[str, float | str]]:
    """Each confound's value for each person."""
    found: dict[str, dict[str, float | str]] = {
        LENGTH: {person.name: math.log(person.sequence.seconds) for person in people},
        LOST_SHARE: {person.name: person.sequence.lost_share for person in people},
    }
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
    """The test people's probabilities, from a logistic regression on the training people's values."""
    train, test = (np.array([values[person] for person in side]) for side in (split.train, split.test))
    if train.dtype.kind == "U":
        levels = np.unique(train)
        inputs = [side[:, None] == levels for side in (train, test)]
    else:
        known = train[np.isfinite(train)]
        centre, spread = (known.mean(), known.std()) if len(known) and known.std() > 1e-9 else (0, np.inf)
        inputs = [
            np.stack([np.nan_to_num((side - centre) / spread), ~np.isfinite(side)], 1)
            for side in (train, test)
        ]
    model = LogisticRegression(C=10, class_weight="balanced").fit(inputs[0], [labels[p] for p in split.train])
    return dict(zip(split.test, model.predict_proba(inputs[1])[:, 1].round(9).tolist(), strict=True))


def comes_near(confound_auc: float, model_auc: float) -> bool:
    return confound_auc >= _LEAST_AUC and confound_auc - 0.5 >= NEAR * (model_auc - 0.5)
