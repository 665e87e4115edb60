"""Train, test and report the gaze classifier, for each case group against the controls."""

from experiments.train_command import train_and_print


def main(args: list[str]) -> None:
    train_and_print("fxs", args)
