"""How a behaviour study is split and how many models are fitted to it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from dyadscope.behaviour.splitting import TEST_SHARE, VAL_SHARE, cross_validation, split_people
from dyadscope.behaviour.study import BehaviourStudy
from dyadscope.errors import require
from dyadscope.metrics.ap import THRESHOLDS
from dyadscope.splits import Split


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Who is tested, and what is fitted.

    Args:
        val_share: The share of training people who validate, where the study names none.
        test_share: The share of people who are tested, where the study names none.
        folds: Cross-validate by person in this many folds, in place of the study's own subsets.
        split_seed: Draws the people of each subset, so that runs with other seeds or presets share them.
        per_behaviour: Fit one model for each behaviour, as the paper does.
        refit: Once the weights are chosen, train on with the validation people too, for this share
            of the epochs. 0 for no refit.
        members: Models fitted from different seeds, whose outputs are averaged.
        step_frames: Average the stored steps to about this many frames each. By default they are kept.
        tious: The t-IoU thresholds that mAP is the mean over, in validation and in the test.
    """

    val_share: float = VAL_SHARE
    test_share: float = TEST_SHARE
    folds: int | None = None
    split_seed: int = 0
    per_behaviour: bool = False
    refit: float = 0.6
    members: int = 1
    step_frames: int | None = None
    tious: tuple[float, ...] = THRESHOLDS

    def __post_init__(self) -> None:
        object.__setattr__(self, "tious", tuple(round(tiou, 6) for tiou in self.tious))  # they name metrics
        require(self.refit >= 0, "--protocol.refit starts at 0.")
        require(
            self.members > 0 and self.split_seed >= 0, "--protocol.members starts at 1, and split_seed at 0."
        )

    def models(self, behaviours: list[str], prefix: str) -> Iterator[tuple[str, list[str]]]:
        """Each model's name and behaviours. Names hold numbers, since a label need not suit a file system."""
        groups = {f"behaviour{number}": [label] for number, label in enumerate(behaviours, 1)}
        for name, group in (groups if self.per_behaviour else {"model": behaviours}).items():
            for member in range(1, self.members + 1):
                yield prefix + name + (f"-member{member}" if self.members > 1 else ""), group

    def splits(self, study: BehaviourStudy, seen: Collection[str] = ()) -> list[Split]:
        """Who trains, validates and is tested. `seen` are never tested."""
        if self.folds is not None:
            return cross_validation(study, self.folds, self.val_share, self.split_seed, seen)
        return [split_people(study, self.val_share, self.test_share, self.split_seed, seen)]
