"""Train, test and report a model that finds behaviours in recordings.

Repeat the command to resume a run that was stopped.
"""

from datamodules.behaviour import BehaviourData
from dyadscope.behaviour.detection import Decoding
from dyadscope.features.settings import ExtractSettings
from experiments.config import Config, Task
from experiments.tal.protocol import Protocol
from experiments.tal.train import train
from lightning_modules.localizer import Localizer

TASK = Task(
    name="tal",
    description=__doc__,
    groups={
        "data": BehaviourData,
        "protocol": Protocol,
        "model": Localizer,
        "decode": Decoding,
        "extract": ExtractSettings,
    },
    trainer_defaults={"max_epochs": 5, "gradient_clip_val": 1.0},
    mixed_precision=True,
    add_options=lambda parser: parser.add_argument(
        "--data.cache", type=str | None, help="Where features extracted from videos are kept."
    ),
)


def main(args: list[str]) -> None:
    train(Config(TASK, args))
