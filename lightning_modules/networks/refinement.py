"""A second look at each step's proposal, from what lies at its two ends and inside it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH = 32
# Only steps above this presence logit, about 3 %, get a second look.
WORTH_A_LOOK = -3.5


class Refinement(nn.Module):
    def __init__(self, width: int, behaviours: int) -> None:
        super().__init__()
        self.views = nn.Linear(width, 4 * WIDTH)  # a step as a start, an end, an inside, and the proposer
        self.behaviour = nn.Parameter(0.3 * torch.randn(behaviours, WIDTH))
        self.evidence = nn.Linear(7, WIDTH)
        self.judge = nn.Sequential(nn.GELU(), nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 3))
        with torch.no_grad():
            self.judge.get_parameter("3.weight").mul_(0.1)

    def forward(self, hidden: Tensor, proposals: Tensor, marks: Tensor, mask: Tensor) -> Tensor:
        """A further stage of `Heads`, from its first. hidden: (batch, steps, width)."""
        batch, steps, behaviours, _ = proposals.shape
        chosen = ((marks[..., 0] > WORTH_A_LOOK) & mask[..., None]).flatten().nonzero()[:, 0]
        cell, column = chosen // behaviours, chosen % behaviours
        row, step = cell // steps, cell % steps
        first = proposals.reshape(-1, 3).index_select(0, chosen)
        reach, size = first[:, 1:].detach(), mask.sum(1)[row]
        # Step i covers positions i to i + 1.
        start, end = (step + 0.5 - reach[:, 0]).clamp(min=0), torch.minimum(step + 0.5 + reach[:, 1], size)
        length = (end - start).clamp(min=0.25)

        as_start, as_end, as_inside, as_proposer = self.views(hidden).chunk(4, dim=-1)
        totals = _sample(_running(as_inside), row, torch.stack([start, start + length], 1), size)
        seen = (
            _sample(as_start, row, start[:, None] - 0.5, size - 1)[:, 0]
            + _sample(as_end, row, end[:, None] - 0.5, size - 1)[:, 0]
            + totals.diff(dim=1)[:, 0] / length[:, None]
            + as_proposer.reshape(-1, WIDTH).index_select(0, cell)
            + self.behaviour.index_select(0, column)
            + self.evidence(_evidence(marks.detach(), row * behaviours + column, start, length, size))
        )
        change = self.judge(seen)
        distances = (reach + 0.1 * length[:, None] * change[:, 1:]).clamp(min=0.01)
        second = torch.cat([first[:, :1] + change[:, :1], distances], dim=1)
        return (
            proposals.detach().reshape(-1, 3).index_copy(0, chosen, second).view(batch, steps, behaviours, 3)
        )


def _evidence(marks: Tensor, series: Tensor, start: Tensor, length: Tensor, size: Tensor) -> Tensor:
    """(proposals, 7): presence before, in and after; a start and an end in place; breaks inside; size."""
    margin, end = (0.2 * length).clamp(min=1), start + length
    places = [start - margin, start, end, end + margin, start + margin, end - margin]
    places += [start + 0.25 * length, start + 0.75 * length]
    totals = _running(marks.sigmoid().transpose(1, 2).flatten(0, 1))
    presence, starts, ends = _sample(totals, series, torch.stack(places, 1), size).permute(2, 1, 0)
    evidence = [
        *(presence[:4].diff(dim=0) / torch.stack([margin, length, margin])),
        starts[4] - starts[0],
        ends[3] - ends[5],
        starts[7] - starts[6] + ends[7] - ends[6],
        length.log() / 3,
    ]
    return 2 * torch.stack(evidence, 1) - 1


def _running(values: Tensor) -> Tensor:
    """Running totals along the steps, from 0."""
    return F.pad(values.cumsum(1), (0, 0, 1, 0))


def _sample(values: Tensor, rows: Tensor, places: Tensor, last: Tensor) -> Tensor:
    """(n, k, channels): `values` (rows, steps, channels) at `places` (n, k), held from 0 to `last`."""
    places = torch.minimum(places.clamp(min=0), last[:, None])
    below = places.long()
    first = (rows * values.shape[1])[:, None]
    flat, shape = values.reshape(-1, values.shape[2]), (*places.shape, values.shape[2])
    low = flat.index_select(0, (first + below).flatten()).view(shape)
    high = flat.index_select(0, (first + torch.minimum(below + 1, last[:, None])).flatten()).view(shape)
    return torch.lerp(low, high, (places - below)[..., None])
