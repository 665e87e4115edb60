"""Classifiers to set beside the network. Each is fitted to windows, and gives each window log-odds.

The paper names the SVM, naive Bayes and the HMM, and gives none of their settings, so these are ours.
To add one, write its function and list it in BASELINES.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dyadscope.gaze.preprocessing.encoding import MOST_PAIRED
from dyadscope.gaze.preprocessing.windows import Windows

Scorer = Callable[[Windows], np.ndarray]

_BATCH = 2048
_HMM_STATES = 4


@dataclass(frozen=True)
class TrainingData:
    """What a baseline learns from."""

    windows: Windows
    labels: np.ndarray  # (recordings,) bool
    region_channels: int  # the first channels, which are one-hot
    rng: np.random.Generator

    def draw(self, total: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sample about `total` windows, equally from each person, with labels and class-balancing weights."""
        people = len(self.windows.visits)
        chosen = self.windows.draw(self.rng, people * max(2, total // people))
        labels = self.labels[self.windows.owner[chosen]]
        return chosen, labels, 0.5 / np.where(labels, labels.mean(), 1 - labels.mean())


def logistic(training_data: TrainingData) -> Scorer:
    """Logistic regression on each channel's mean and spread, and on the transitions between regions."""
    chosen, labels, weights = training_data.draw(6000)
    # Windows of one person are far from independent, so the penalty goes by the number of people.
    model = LogisticRegression(C=5 * len(training_data.windows.visits) / len(chosen), max_iter=500)
    chosen, first, repeats = np.unique(chosen, return_index=True, return_counts=True)
    summaries = _summaries(training_data.windows, chosen, training_data.region_channels)
    scaler = StandardScaler().fit(summaries, sample_weight=repeats)
    model.fit(scaler.transform(summaries), labels[first], weights[first] * repeats)
    return _in_batches(
        lambda windows, batch: model.decision_function(
            scaler.transform(_summaries(windows, batch, training_data.region_channels))
        )
    )


def naive_bayes(training_data: TrainingData) -> Scorer:
    """Each channel at each step of the window, taken as independent."""
    chosen, labels, weights = training_data.draw(3000)
    one_hot = training_data.region_channels == training_data.windows.values.shape[1]
    model = BernoulliNB(binarize=None) if one_hot else GaussianNB(var_smoothing=1e-3)
    model.fit(_flat(training_data.windows, chosen), labels, weights)
    return _in_batches(lambda windows, batch: model.predict_joint_log_proba(_flat(windows, batch)) @ [-1, 1])


def svm(training_data: TrainingData) -> Scorer:
    """A radial-basis SVM on the whole window."""
    chosen, labels, weights = training_data.draw(1200)
    examples = _flat(training_data.windows, chosen)
    gamma = 1 / max(float(examples.shape[1] * examples.var()), 1e-6)
    # The kernel as a matrix product, since libsvm would take the pairs of windows one at a time.
    model = SVC(kernel="precomputed").fit(rbf_kernel(examples, gamma=gamma), labels, weights)
    support, coefficients = examples[model.support_], model.dual_coef_[0].astype(np.float32)
    return _in_batches(
        lambda windows, batch: (
            rbf_kernel(_flat(windows, batch), support, gamma) @ coefficients + model.intercept_
        )
    )


def hmm(training_data: TrainingData) -> Scorer:
    """A hidden Markov model for each group, and the ratio of their likelihoods."""
    chosen, labels, _ = training_data.draw(max(40_000 // training_data.windows.width, 100))
    control, case = (fit_hmm(training_data, chosen[labels == label]) for label in (False, True))
    return lambda windows: case(windows) - control(windows)


BASELINES: dict[str, Callable[[TrainingData], Scorer]] = {
    "logistic": logistic,
    "naive_bayes": naive_bayes,
    "svm": svm,
    "hmm": hmm,
}


def fit_hmm(training_data: TrainingData, chosen: np.ndarray) -> Scorer:
    from hmmlearn.hmm import CategoricalHMM, GaussianHMM

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)  # it warns of every fit that stops early
    values, lengths = training_data.windows.take(chosen)
    steps = values[np.arange(training_data.windows.width) < lengths[:, None]]
    one_hot = training_data.region_channels == steps.shape[1]
    states = min(steps.shape[1], MOST_PAIRED) if one_hot else min(_HMM_STATES, len(steps))
    seed = int(training_data.rng.integers(2**31))
    options = {"n_iter": 10, "startprob_prior": 2, "transmat_prior": 2, "random_state": seed}
    if one_hot:
        # Each state starts as one of the commonest regions: from a random start EM often stays near chance.
        model = CategoricalHMM(
            states,
            n_features=steps.shape[1],
            emissionprob_prior=2,
            init_params="",
            implementation="scaling",
            **options,
        )
        commonest = np.eye(steps.shape[1])[np.argsort(-steps.sum(0), kind="stable")[:states]]
        model.emissionprob_ = 0.95 * commonest + 0.05 / steps.shape[1]
        model.startprob_, model.transmat_ = np.full(states, 1 / states), np.full((states, states), 1 / states)
        model.fit(steps.argmax(1)[:, None], lengths)
        return lambda windows: forward_log_likelihood(
            windows, model.startprob_, model.transmat_, windows.values @ np.log(model.emissionprob_).T
        )

    # Channels such as the lost share are constant for long stretches, and would get no variance.
    model = GaussianHMM(states, means_weight=1e-3, **options)
    model.fit(steps + training_data.rng.normal(0, 0.1, steps.shape), lengths)
    variances = np.diagonal(model.covars_, axis1=1, axis2=2)

    def score(windows: Windows) -> np.ndarray:
        errors = (windows.values[:, None] - model.means_) ** 2 / variances + np.log(2 * np.pi * variances)
        return forward_log_likelihood(windows, model.startprob_, model.transmat_, -errors.sum(2) / 2)

    return score


def forward_log_likelihood(
    windows: Windows, start: np.ndarray, transitions: np.ndarray, log_emissions: np.ndarray
) -> np.ndarray:
    """The forward algorithm over all windows at once. `log_emissions` is (steps, states)."""
    peaks = log_emissions.max(1)
    emissions = np.exp(log_emissions - peaks[:, None]).T.copy()
    belief, total = start[:, None], np.zeros(len(windows))
    for step in range(windows.width):
        at = windows.positions + step
        joint = belief * emissions.take(at, axis=1)
        evidence = joint.sum(0)
        total += np.where(step < windows.lengths, np.log(evidence) + peaks[at], 0)
        belief = transitions.T @ (joint / evidence)
    return total


def _summaries(windows: Windows, chosen: np.ndarray, region_channels: int) -> np.ndarray:
    values, lengths = windows.take(chosen)  # padding is zero, so it adds to no sum
    regions, measured = values[..., :region_channels], values[..., region_channels:]
    mean = np.ones(windows.width, np.float32) @ values / lengths[:, None]
    squares = np.einsum("wsc,wsc->wc", measured, measured) / lengths[:, None]
    parts = [mean, np.sqrt(np.maximum(squares - mean[:, region_channels:] ** 2, 0))]
    if 0 < region_channels <= MOST_PAIRED + 2:  # with the channels for lost gaze and no face
        moves = regions[:, :-1].transpose(0, 2, 1) @ regions[:, 1:]
        parts.append(moves.reshape(len(chosen), -1) / np.maximum(lengths - 1, 1)[:, None])
    return np.hstack(parts)


def _flat(windows: Windows, chosen: np.ndarray) -> np.ndarray:
    """Whole windows as rows. A short recording is repeated to fill its row, since padding is no gaze."""
    values, lengths = windows.take(chosen)
    for short in np.flatnonzero(lengths < windows.width):
        values[short] = values[short, np.arange(windows.width) % lengths[short]]
    return values.reshape(len(chosen), -1)


def _in_batches(score: Callable[[Windows, np.ndarray], np.ndarray]) -> Scorer:
    return lambda windows: np.concatenate([score(windows, batch) for batch in windows.batches(_BATCH)])
