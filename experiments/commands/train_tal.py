"""Train, test and report a model that finds behaviours in recordings."""

from experiments.train_command import train_and_print


def main(args: list[str]) -> None:
    train_and_print("tal", args)
