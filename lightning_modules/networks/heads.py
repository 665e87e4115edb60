"""What every localizer network returns."""

from typing import NamedTuple

from torch import Tensor


class Heads(NamedTuple):
    # (batch, steps, behaviours, 1 or 3): the logit of presence, then perhaps of a start and an end here.
    marks: Tensor
    # Each (batch, steps, behaviours, 3): the score logit of the step's proposal, and the steps to its start
    # and its end. The last stage is the answer. A network without a regression head has none.
    stages: list[Tensor]
