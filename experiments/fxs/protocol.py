"""Which splits a run fits, and how they are judged."""

from dataclasses import dataclass, field
from typing import Literal

from dyadscope.errors import require
from dyadscope.gaze.evaluation.baselines import BASELINES
from dyadscope.gaze.evaluation.splitting import TEST_SHARE, VAL_SHARE, numbered_split
from dyadscope.gaze.evaluation.voting import Vote
from dyadscope.gaze.study import Case, GazeStudy
from dyadscope.splits import Split

CNN = "cnn"  # the one baseline that is a network
Baseline = Literal[(*BASELINES, CNN)]  # type: ignore[valid-type]


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The protocol.

    Args:
        splits: Random balanced splits for each case group. A study with its own split has one.
        test_share: Of the smaller group.
        val_share: The share of training people who validate.
        vote: How windows decide: by their mean log-odds, or by the paper's majority.
        keep: The weights to test: the last, or those with the best metric on the validation people.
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


def folds_of(study: GazeStudy, evaluation: Evaluation, seed: int) -> list[Fold]:
    """Every split of every comparison, with the true labels first."""
    folds, shares = [], (evaluation.test_share, evaluation.val_share)
    for shuffle in range(1 + evaluation.permutations):
        for index, case in enumerate(study.cases):
            prefix = f"case-{index}" + (f"-shuffle-{shuffle}" if shuffle else "")
            for number in range(1 if study.has_split else evaluation.splits):
                labels, split = numbered_split(study, case, *shares, seed, number, shuffle)
                folds.append(Fold(f"{prefix}-split-{number}", case, number, shuffle, labels, split))
    return folds
