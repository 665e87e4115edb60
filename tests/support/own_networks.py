"""A researcher's own classes."""

from torch import nn


class TinyConv(nn.Module):
    def __init__(self, channels, width=12, kernel=5):
        super().__init__()
        self.convolve = nn.Conv1d(channels, width, kernel, padding="same")

    def forward(self, x, mask):
        return self.convolve(x.mT).mT.tanh()


class Pooled(TinyConv):
    """It breaks the contract, by dropping the steps."""

    def forward(self, x, mask):
        return super().forward(x, mask).mean(1)
