"""What `train-tal` and `train-fxs` both do."""

from lightning.pytorch.utilities import rank_zero_only

from dyadscope.io.text import read_text
from dyadscope.runs import REPORT, SUMMARY, Run
from experiments.config import Config
from experiments.task import task_named
from experiments.training import train


def train_and_print(task: str, args: list[str]) -> None:
    _print_results(train(Config(task_named(task), args)))


@rank_zero_only
def _print_results(run: Run) -> None:
    print(f"{read_text(run.folder / SUMMARY)}Report: {run.folder / REPORT}")
