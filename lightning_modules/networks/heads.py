"""What every localizer network takes and returns."""

from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple

from torch import Tensor, nn


class Heads(NamedTuple):
    presence: Tensor  # (batch, steps, behaviours): the logit of the behaviour
    boundaries: Tensor | None  # (batch, steps, behaviours, 2): the logits of a start and of an end here
    # Each (batch, steps, behaviours, 3): the score logit of the step's proposal, and the steps to its start
    # and its end. The last stage is the answer. A network without a regression head has none.
    stages: list[Tensor]
    cant_tell: Tensor | None = None  # (batch, steps, behaviours): the logit that a coder could not tell


class Network(nn.Module):
    """`forward(features, mask, backwards=None)` gives `Heads`.

    features: (batch, steps, channels). mask: (batch, steps), false for padding. backwards: (batch,), true
    for a clip that runs back in time. The constructor gets those of `Localizer`'s sizes that it names.
    """

    loss: ClassVar[Literal["focal", "iou"]]
    behaviour_parameters: ClassVar[tuple[str, ...]]  # those whose first axis goes behaviour by behaviour
    learns_backwards: ClassVar[bool] = False  # otherwise no clip is reversed
    declines: ClassVar[bool] = False  # if so, it reads chosen streams, and can say "can't tell"
    cpu_threads: ClassVar[int | None] = None  # in training, unless the user sets OMP_NUM_THREADS

    @property
    def description(self) -> str:
        """What a methods paragraph calls the network."""
        raise NotImplementedError

    def hidden_layers(self) -> list[nn.Module]:
        """The layers between the input and the heads, whose matrices Muon may train."""
        return []

    def standardize(self, statistics: Callable[[], tuple[Tensor, Tensor]]) -> None:
        """Fit the input scaling. `statistics` reads each channel's mean and deviation on training people."""
