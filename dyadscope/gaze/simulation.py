"""Simulated interviews: each participant's looks follow a Markov chain over the six regions.

A chain follows from five traits, each normal with a spread of 1 within a group. Groups differ only
in their mean traits, in the directions that Pusiol et al. (2016) describe. The sizes of those
differences are ours.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dyadscope.errors import require
from dyadscope.gaze.evaluation.voting import sigmoid
from dyadscope.gaze.preprocessing.regions import REGIONS
from dyadscope.gaze.preprocessing.sequence import LOST, RATE_HZ
from dyadscope.io.storage import write_text
from dyadscope.io.tables import write_csv

TRAITS = (
    "avoids the face",
    "moves between regions",
    "prefers the lower face",
    "swaps mouth and nose",
    "order",
)
Cohort = Mapping[str, Sequence[float]]  # each group's mean traits, the control group first

PAPER: Cohort = {
    "DD": (0, 0, 0, 0, 0),
    "FXS-F": (0.9, -1.1, 0.5, 0.3, 0),
    "FXS-M": (1.4, -1.1, 1.3, 1.0, 0),
}
# The same time in each region and the same length of looks; only the way round the face differs.
ORDER_ONLY: Cohort = {"one way": (0, 0, 0, 0, -1.25), "other way": (0, 0, 0, 0, 1.25)}
_PAPER_SIZES = (19, 19, 32)
_DRAWS = 50_000

_NOSE, _LEFT_EYE, _RIGHT_EYE, _MOUTH = map(REGIONS.index, ("nose", "left eye", "right eye", "mouth"))
_ROUND = np.array([_NOSE, _LEFT_EYE, _RIGHT_EYE, _MOUTH])


def simulate(
    folder: Path, seed: int = 0, signal: bool = True, people: int = 70, seconds: float = 780
) -> None:
    """Write a simulated study.

    The paper's three groups, in its proportions. Without `signal`, all are drawn as the controls are.
    """
    require(people >= 12, "A simulated gaze study needs at least 12 people, to split each group three ways.")
    sizes = [round(people * size / sum(_PAPER_SIZES)) for size in _PAPER_SIZES[:-1]]
    cohort = PAPER if signal else dict.fromkeys(PAPER, PAPER["DD"])
    write_cohort(folder, cohort, [*sizes, people - sum(sizes)], seconds, seed)


def write_cohort(folder: Path, cohort: Cohort, sizes: Sequence[int], seconds: float, seed: int) -> None:
    rng = np.random.default_rng(seed)
    groups, recordings = draw_cohort(cohort, sizes, seconds, rng)
    names = [f"p{number:03d}" for number in range(1, len(groups) + 1)]
    for name, (regions,) in zip(names, recordings, strict=True):
        cells = ("" if region == LOST else REGIONS[region] for region in regions.tolist())
        rows = ((step / RATE_HZ, cell) for step, cell in enumerate(cells))
        write_csv(folder / "gaze" / f"{name}.csv", ["time_s", "region"], rows)
    ages = rng.integers(12, 29, len(groups)).tolist()
    rows_of_people = zip(names, groups, ages, strict=True)
    write_csv(folder / "participants.csv", ["participant", "group", "age"], rows_of_people)
    write_text(folder / "study.yaml", f"simulated: true\ncontrol: {next(iter(cohort))}\n")


def draw_cohort(
    cohort: Cohort, sizes: Sequence[int], seconds: float, rng: np.random.Generator, most_visits: int = 1
) -> tuple[list[str], list[list[np.ndarray]]]:
    """Each person's group, and their looks at each visit, as indices into REGIONS or LOST.

    A person keeps their traits from visit to visit. Length, lost samples and visits say nothing of the group.
    """
    groups = rng.permutation(np.repeat(list(cohort), sizes)).tolist()
    traits = np.array([cohort[group] for group in groups]) + rng.standard_normal((len(groups), len(TRAITS)))
    owners = np.repeat(np.arange(len(groups)), rng.integers(most_visits, size=len(groups)) + 1)
    lengths = np.ceil(seconds * RATE_HZ * rng.uniform(10 / 13, 16 / 13, len(owners))).astype(int)
    looks = _walk(transitions(traits)[owners], lengths.max(), rng)
    looks[_walk(_tracking(rng.uniform(0.002, 0.04, len(owners))), lengths.max(), rng) == 1] = LOST
    recordings: list[list[np.ndarray]] = [[] for _ in groups]
    for owner, regions, length in zip(owners, looks, lengths, strict=True):
        recordings[owner].append(regions[:length])
    return groups, recordings


def transitions(traits: np.ndarray) -> np.ndarray:
    """(people, region, next region): each person's probabilities for one step, from (people, traits)."""
    avoids, moves, lower, swaps, order = traits.T
    on_face = sigmoid(-0.1 - 0.55 * avoids)
    share = np.exp([0.2, 0, 0, 0.1, -0.6] + lower[:, None] * [0.2, -0.3, -0.3, 0.3, 0])
    share = np.pad(share / share.sum(1, keepdims=True), ((0, 0), (1, 0)))  # of the time on the face

    # Flows between two regions are equal both ways, so `share` and `on_face` are the time spent there.
    ease = np.tile((-0.3 + 0.45 * moves)[:, None, None], (1, len(REGIONS), len(REGIONS)))
    ease[:, [_NOSE, _MOUTH], [_MOUTH, _NOSE]] += 0.6 * swaps[:, None]
    flow = 0.55 * sigmoid(ease) * share[:, :, None] * share[:, None, :]
    # A current round the face changes neither that time nor the length of a look.
    onward = np.roll(_ROUND, -1)
    current = np.tanh(0.35 * order)[:, None] * flow[:, _ROUND, onward].min(1, keepdims=True)
    flow[:, _ROUND, onward] += current
    flow[:, onward, _ROUND] -= current

    chain = np.zeros_like(flow)
    chain[:, 1:] = flow[:, 1:] / share[:, 1:, None]
    chain[:, 1:, 0] = 0.16 * (1 - on_face)[:, None]
    chain[:, 0] = 0.16 * on_face[:, None] * share
    stay = np.arange(len(REGIONS))
    chain[:, stay, stay] += 1 - chain.sum(2)
    return chain


def best_log_odds(moves: np.ndarray, control: Sequence[float], case: Sequence[float]) -> np.ndarray:
    """The best possible rule: Bayes's, from the simulator's own probabilities, with the traits unknown.

    `moves` is (people, region, next region) counts. The traits are integrated out by sampling.
    """
    offsets = np.random.default_rng(0).standard_normal((_DRAWS, len(TRAITS)))
    evidence = []
    for means in (control, case):
        log_chains = np.log(transitions(offsets + means)).reshape(_DRAWS, -1)
        likelihoods = (log_chains @ own.ravel() for own in moves)
        evidence.append([np.log(np.exp(each - each.max()).sum()) + each.max() for each in likelihoods])
    return np.subtract(evidence[1], evidence[0])


def _tracking(loses: np.ndarray) -> np.ndarray:
    """Chains between tracked (0) and lost (1), with losses that last about a second."""
    return np.array([[[1 - rate, rate], [0.2, 0.8]] for rate in loses])


def _walk(chains: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
    people, bounds = np.arange(len(chains)), chains.cumsum(2)[..., :-1]
    states = np.zeros((steps, len(chains)), int)
    for step in range(1, steps):
        states[step] = (rng.random((len(chains), 1)) > bounds[people, states[step - 1]]).sum(1)
    return states.T
