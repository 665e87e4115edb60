"""Which splits a run fits, and how they are judged."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dyadscope.errors import InputError, require
from dyadscope.gaze.baselines import BASELINES
from dyadscope.gaze.splitting import TEST_SHARE, VAL_SHARE, draw_split, shuffled_labels
from dyadscope.gaze.study import Case, GazeStudy
from dyadscope.gaze.voting import Vote
from dyadscope.splits import Split
from lightning_modules.networks.gaze import NETWORKS

Baseline = Literal[(*BASELINES, *NETWORKS)]  # type: ignore[valid-type]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The protocol.

    Args:
        splits: Random balanced splits for each case group. A study with its own split has one.
        test_share: Of the smaller group.
        val_share: Of the training side.
        vote: How windows decide: by their mean log-odds, or by the paper's majority.
        keep: The weights to test: the last, or those with the best figure on the validation people.
        baselines: Fitted to the same windows and splits. Logistic regression is always among them.
        permutations: How often to repeat the network's whole evaluation with shuffled labels.
    """

    splits: int = 10
    test_share: float = TEST_SHARE
    val_share: float = VAL_SHARE
    vote: Vote = "mean"
    keep: Literal["last", "val/loss", "val/auc", "val/accuracy"] = "last"
    baselines: list[Baseline] = field(default_factory=lambda: ["logistic", "naive_bayes"])
    permutations: int = 0

    def __post_init__(self) -> None:
        require(
            self.splits >= 1 and self.permutations >= 0,
            "Give --evaluation.splits from 1, and permutations from 0.",
        )
        require(
            0 < self.test_share < 1 and 0 < self.val_share < 1,
            "Shares under --evaluation lie between 0 and 1.",
        )


@dataclass(frozen=True)
class Fold:
    """One split of one comparison."""

    name: str  # of its folder, so it holds none of the user's text
    case: Case
    number: int  # from 0
    permutation: int  # 0 for the true labels
    labels: dict[str, bool]
    split: Split


def plan(study: GazeStudy, evaluation: Evaluation, seed: int) -> list[Fold]:
    """Each fold follows from the seed and its own numbers, so every process draws the same ones."""
    folds = []
    for permutation in range(1 + evaluation.permutations):
        for index, case in enumerate(study.cases):
            labels, prefix = study.labels(case), f"case-{index}"
            if permutation:
                labels = shuffled_labels(study, labels, np.random.default_rng([seed, index, permutation]))
                prefix += f"-shuffle-{permutation}"
            for number in range(1 if study.has_split else evaluation.splits):
                rng = np.random.default_rng([seed, index, permutation, number + 1])
                try:
                    split = draw_split(study, labels, evaluation.test_share, evaluation.val_share, rng)
                except InputError as error:
                    raise InputError(f"{study.root}, {case.name} against {case.control}: {error}") from None
                folds.append(Fold(f"{prefix}-split-{number}", case, number, permutation, labels, split))
    return folds
