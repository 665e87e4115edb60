"""Train, test and report the gaze classifier, for each case group against the controls."""

from experiments.config import Config
from experiments.fxs.train import TASK, train


def main(args: list[str]) -> None:
    train(Config(TASK, args))
