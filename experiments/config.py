"""The settings of a training command: defaults, then a preset, then config files and options."""

import inspect
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import yaml
from jsonargparse import ArgumentError, Namespace
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from omegaconf.errors import OmegaConfBaseException

from dyadscope.errors import InputError, require, suggest
from dyadscope.text import read_yaml
from experiments.config_files import TRUST, ConfigFiles
from experiments.trial import default_study

_TRAINER_DEFAULTS = {
    "logger": False,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "use_distributed_sampler": False,  # the DataModules share out their own batches
}

# Where and how fast a run goes, which may change when it resumes.
_PLACEMENT = {
    "preset",
    "checkpoint_every_s",
    "jobs",
    "wandb",
    "data.study",
    "data.cache",
    "data.workers",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.num_nodes",
    "trainer.strategy",
    "trainer.enable_progress_bar",
}


@dataclass(frozen=True)
class Task:
    """A training command. The keyword-only parameters of each class are its options, under its key."""

    name: str  # as in `train-<name>` and `configs/<name>/`
    description: str | None
    groups: Mapping[str, Callable[..., Any]]  # "model", "data" and any others
    trainer_defaults: Mapping[str, Any]
    mixed_precision: bool = False  # train in bfloat16 where the hardware has it
    add_options: Callable[[LightningArgumentParser], None] = field(default=lambda parser: None)


class Config(LightningCLI):
    """LightningCLI as a parser. A run fits several models, so it builds its own objects from these values."""

    def __init__(self, task: Task, args: Sequence[str]) -> None:
        self.task, self._args = task, list(args)
        super().__init__(
            trainer_defaults=_TRAINER_DEFAULTS | _processes() | dict(task.trainer_defaults),
            seed_everything_default=0,
            save_config_callback=None,
            parser_kwargs={
                "prog": f"dyadscope train-{task.name}",
                "description": task.description,
                "parser_mode": "omegaconf+",
                "allow_abbrev": False,
                "exit_on_error": False,
            },
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    @property
    def seed(self) -> int:
        return int(self.config.seed_everything)

    @property
    def study(self) -> Path:
        return Path(self.config.data.study)

    def options(self, group: str) -> dict[str, Any]:
        """The keyword arguments of a group's class."""
        return {
            key: value for key, value in self.config[group].as_dict().items() if key not in ("study", "cache")
        }

    def trainer_options(self) -> dict[str, Any]:
        """The Trainer's arguments, with callbacks and loggers of the user's built afresh."""
        return dict(vars(self.parser.instantiate(self.config).trainer))

    def dump(self) -> str:
        """YAML that repeats the run when given to --config."""
        config = self.config.clone()
        config.run_dir, config.data.study = None, str(self.study.resolve())
        config.wandb = None  # whoever repeats the run decides for themselves what is sent
        config.pop(TRUST[2:])
        return self.parser.dump(config, skip_unset=False)

    def identity(self) -> dict[str, Any]:
        """Every setting that bears on the result, by its dotted name."""
        settings: dict[str, Any] = {}
        for key, value in yaml.safe_load(self.dump()).items():
            own = value.items() if isinstance(value, dict) else ()
            settings |= {f"{key}.{name}": one for name, one in own} or {key: value}
        return {key: value for key, value in settings.items() if key not in _PLACEMENT}

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        presets = ", ".join(_presets(self.task.name))
        parser.add_argument("--preset", type=str | None, help=f"Settings to start from: {presets}.")
        parser.add_argument(
            "--run_dir", type=str | None, help="The run's folder. By default one under runs/, named after it."
        )
        parser.add_argument(
            "--checkpoint_every_s", type=float, default=10.0, help="Least time between points to resume from."
        )
        parser.add_argument(
            "--wandb",
            type=bool | Literal["offline"] | None,
            nargs="?",
            const=True,
            help="Send curves and aggregate figures to W&B. Off by default, except under `wandb agent`.",
        )
        parser.add_argument(
            TRUST,
            action="store_true",
            help="Let config and sweep files name any Python class, read the environment and choose folders.",
        )
        parser.add_argument(
            "--data.study", type=str | None, help="The study's folder. By default $DYADSCOPE_STUDY."
        )
        self.task.add_options(parser)
        for key, group in self.task.groups.items():
            parameters = inspect.signature(group).parameters.values()
            from_run = {
                parameter.name for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY
            }
            parser.add_class_arguments(group, key, skip=set(from_run), instantiate=False)
        # Lightning's own call would also take a value such as `cpu` for the name of a further config file.
        parser.add_class_arguments(self.trainer_class, "trainer", fail_untyped=False, instantiate=False)
        parser.set_defaults({f"trainer.{key}": value for key, value in self.trainer_defaults.items()})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        keys = [key for key in parser.get_defaults().keys() if key != "config"]  # noqa: SIM118
        files = ConfigFiles(keys, {arg.partition("=")[0] for arg in self._args})
        try:
            # With every file written out, so that another process can be given the same settings.
            self.arguments = self._written_out(files)
            self.config: Namespace = parser.parse_args(self.arguments)
        except (ArgumentError, OmegaConfBaseException) as error:
            places = [f"{source}: " for key, source in files.sources.items() if _is_about(key, error)]
            raise InputError(f"{''.join(places[:1])}{error}\nSee `{parser.prog} --help`.") from None
        self.config.data.study = self.config.data.study or default_study(self.task.name)
        require(self.config.data.study, "Name the study's folder with --data.study DIR.")
        seed = self.config.seed_everything
        require(seed is not False and 0 <= seed < 2**32, "--seed_everything takes a number from 0, or true.")

    def instantiate_classes(self) -> None:
        pass

    def _written_out(self, files: ConfigFiles) -> list[str]:
        """The preset goes first, wherever it was named, so that everything else overrides it."""
        groups = {"-c": "", "--config": ""} | {f"--{key}": key for key in (*self.task.groups, "trainer")}
        options, words = [], iter(self._args)
        for word in words:
            name, equals, value = word.partition("=")
            if name in groups or name == "--preset":
                value = value if equals else next(words, "")
                require(value, f"{name} needs a value.")
                options += files.options(value, groups[name]) if name in groups else [f"--preset={value}"]
            else:
                require(not word.startswith("-c"), f"There is no option {word}. Write --config FILE.")
                options.append(word)
        named = [word.removeprefix("--preset=") for word in options if word.startswith("--preset=")]
        return self._preset_options(named[-1] if named else None, files.keys) + options

    def _preset_options(self, name: str | None, keys: Collection[str]) -> list[str]:
        if name in (None, "null", "default"):
            return []
        presets = _presets(self.task.name)
        require(name in presets, f"There is no preset {name!r}. {suggest(str(name), presets)}")
        path = presets[str(name)]
        base = read_yaml(Path(path)).get("preset")  # a preset may build on another
        return self._preset_options(base, keys) + ConfigFiles(keys, ()).options(path)


def _is_about(key: str, error: Exception) -> bool:
    return bool(re.search(rf"(?<![\w.]){re.escape(key)}\b", str(error)))


def _processes() -> dict[str, int]:
    """One, or as many as torchrun has started."""
    return {
        "devices": int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        "num_nodes": int(os.environ.get("GROUP_WORLD_SIZE", 1)),
    }


def _presets(task: str) -> dict[str, str]:
    folder = Path(str(files("dyadscope.configs"))) / task
    return {path.stem: str(path) for path in sorted(folder.glob("*.yaml"))}
