"""Train, test and report a model that finds behaviours in recordings.

Repeat the command to resume a run that was stopped.
"""

from datamodules.behaviour import BehaviourData
from dyadscope.behaviour.detection import Decoding
from experiments.config import Config, Task
from experiments.tal.protocol import Protocol
from experiments.tal.training import train
from lightning_modules.localizer import Localizer

TASK = Task(
    name="tal",
    description=__doc__,
    groups={"data": BehaviourData, "protocol": Protocol, "model": Localizer, "decode": Decoding},
    trainer_defaults={"max_epochs": 10, "gradient_clip_val": 1.0},
    mixed_precision=True,
)


def main(args: list[str]) -> None:
    train(Config(TASK, args))
