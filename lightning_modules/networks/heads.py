"""What every localizer network takes and returns."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from torch import Tensor, nn


class Heads(NamedTuple):
    # (batch, steps, behaviours, 1 or 3): the logit of presence, then perhaps of a start and an end here.
    marks: Tensor
    # Each (batch, steps, behaviours, 3): the score logit of the step's proposal, and the steps to its start
    # and its end. The last stage is the answer. A network without a regression head has none.
    stages: list[Tensor]


class Network(nn.Module):
    """`forward(features, mask, backwards=None)` gives `Heads`, and what they hold decides the loss.

    features: (batch, steps, channels). mask: (batch, steps), false for padding. backwards: (batch,), true
    for a clip that runs back in time. The constructor gets those of `Localizer`'s sizes that it names.
    """

    learns_backwards: ClassVar[bool] = False  # otherwise no clip is reversed
    cpu_threads: ClassVar[int | None] = None  # in training, unless the user sets OMP_NUM_THREADS

    @property
    def description(self) -> str:
        """What a methods paragraph calls it."""
        return f"a network of the class {type(self).__name__}"

    def standardize(self, statistics: Callable[[], tuple[Tensor, Tensor]]) -> None:
        """Before training. `statistics` reads each channel's mean and deviation on the training people."""
