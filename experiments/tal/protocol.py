"""How a behaviour study is split and how many models are fitted to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dyadscope.behaviour.splitting import cross_validation, split_people
from dyadscope.behaviour.study import BehaviourStudy
from dyadscope.errors import require
from dyadscope.splits import Split

# One network learns one length of step. Frame rates such as 25 and 30 may share it; 30 and 60 may not.
STEP_RATIO = 1.25
MOST_POOLED = 4096


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Who is tested, and what is fitted.

    Args:
        val_share: The share of training people who validate, where the study names none.
        test_share: The share of people who are tested, where the study names none.
        folds: Cross-validate by person in this many folds, in place of the study's own subsets.
        split_seed: Draws the people of each side, so that runs with other seeds or presets share them.
        per_behaviour: Fit one model for each behaviour, as the paper does.
        refit: Once the weights are chosen, train on with the validation people too, for this share
            of the epochs. 0 for no refit.
        members: Models fitted from different seeds, whose outputs are averaged.
        step_frames: Average the stored steps to about this many frames each. Null keeps them.
    """

    val_share: float = 0.2
    test_share: float = 0.25
    folds: int | None = None
    split_seed: int = 0
    per_behaviour: bool = False
    refit: float = 0.6
    members: int = 1
    step_frames: int | None = None

    def __post_init__(self) -> None:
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

    def splits(self, study: BehaviourStudy) -> list[Split]:
        if self.folds is not None:
            return cross_validation(study, self.folds, self.val_share, self.split_seed)
        return [split_people(study, self.val_share, self.test_share, self.split_seed)]

    def pool(self, study: BehaviourStudy) -> int:
        """How many stored steps make one of the model's."""
        stride = np.median([item.stored.grid.stride for item in study.recordings])
        return int(np.clip(round((self.step_frames or 0) / stride), 1, MOST_POOLED))

    def regrid(self, study: BehaviourStudy) -> BehaviourStudy:
        """The study on the model's steps."""
        by_step = sorted(study.recordings, key=lambda item: item.stored.grid.step_s)
        finest, coarsest = by_step[0], by_step[-1]
        require(
            coarsest.stored.grid.step_s <= STEP_RATIO * finest.stored.grid.step_s,
            f"A step lasts {finest.stored.grid.step_s:.3f} s in recording {finest.name} but "
            f"{coarsest.stored.grid.step_s:.3f} s in {coarsest.name}. Extract all at one frame rate.",
        )
        pool = self.pool(study)
        return replace(
            study, recordings=tuple(replace(r, features=r.stored.pooled(pool)) for r in study.recordings)
        )
