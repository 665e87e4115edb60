"""Train, test and report the gaze classifier, for each case group against the controls."""


def main(args: list[str]) -> None:
    from experiments.fxs.task import train

    train(args)
