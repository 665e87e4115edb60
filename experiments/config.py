"""The settings of a training run: defaults, then a preset, then config files and options or Python values."""

import copy
import inspect
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import yaml
from jsonargparse import ArgumentError, Namespace
from lightning import Trainer, seed_everything
from lightning.pytorch.cli import LightningArgumentParser
from omegaconf.errors import OmegaConfBaseException

from dyadscope.errors import InputError, require, suggest
from dyadscope.io.storage import plain
from dyadscope.io.text import read_yaml
from experiments.class_options import (
    CLASS_OPTIONS,
    ClassOptions,
    class_option,
    import_from_working_folder,
    typed_value,
)
from experiments.config_files import TRUST, ConfigFiles, as_list
from experiments.task import Task
from experiments.trial import MIXED_TRIALS, default_study

_TRAINER_DEFAULTS = {
    "logger": False,
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "use_distributed_sampler": False,  # the DataModules share out their own batches
}
_TRAINER_OBJECTS = (
    "trainer.callbacks",
    "trainer.logger",
    "trainer.plugins",
    "trainer.profiler",
    "trainer.strategy",
)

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
# Part of a run's identity only when they are set. A stored run lacks them, and must find its folder.
_ONLY_IF_SET = ("from_run", "model.backbone", "model.scheduler", "model.scheduler_interval", "protocol.tious")


@dataclass(frozen=True)
class Options:
    """A task's options. The keyword-only parameters of each class in `groups` stand under its key."""

    description: str
    groups: Mapping[str, Callable[..., Any]]  # "model", "data" and any others
    trainer_defaults: Mapping[str, Any]
    mixed_precision: bool = False  # train in bfloat16 where the hardware has it
    add_options: Callable[[LightningArgumentParser], None] = field(default=lambda parser: None)


class Config:
    """A run's settings, as Lightning's own parser reads them.

    Args:
        task: Whose options they are.
        args: Command-line options.
        values: Python values, with a dict for each group. They override `args`.
    """

    def __init__(self, task: Task, args: Sequence[str] = (), values: Mapping[str, Any] | None = None) -> None:
        self.task, self.parser = task, _parser(task)
        given = dict(_flat(values or {}))
        self._given = list(args), values
        named = [f"--{key}={path}" for key in ("preset", "config") for path in as_list(given.pop(key, None))]
        self._args = [*args, *named, *[TRUST] * bool(given.pop(TRUST[2:], False))]
        # Lightning objects given from Python, which no file can hold.
        self._objects = {key: given.pop(key) for key in _TRAINER_OBJECTS if _holds_objects(given.get(key))}
        self._defaults, self._ignored = self.parser.get_defaults(), set[str]()
        self.config = self._parse(given)
        self.config.data.study = self.config.data.study or default_study(task.name)
        require(self.config.data.study, "Name the study's folder with --data.study DIR.")
        seed = self.config.seed_everything
        require(seed is not False and 0 <= seed < 2**32, "--seed_everything takes a number from 0, or true.")
        self.config.seed_everything = seed_everything(
            None if seed is True else seed, workers=True, verbose=False
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """For a worker process, which parses the same settings again."""
        args, values = self._given
        return Config, (
            self.task,
            args,
            {**(values or {}), "seed_everything": self.seed, "data.study": self.study},
        )

    @property
    def seed(self) -> int:
        return int(self.config.seed_everything)

    @property
    def study(self) -> Path:
        return Path(self.config.data.study)

    @property
    def cache(self) -> Path | None:
        return Path(self.config.data.cache) if self.config.data.cache else None

    @property
    def trusts_files(self) -> bool:
        return TRUST in self._args

    @property
    def has_objects(self) -> bool:
        """Whether the Trainer was given Python objects, which worker processes could only copy."""
        return bool(self._objects)

    def options(self, group: str) -> dict[str, Any]:
        """The keyword arguments of a group's class."""
        return {
            name: self._defaults[key] if (key := f"{group}.{name}") in self._ignored else value
            for name, value in vars(self.config[group]).items()
            if name not in ("study", "cache")
        }

    def refuse_unused(self, reasons: Mapping[str, str], harmless: Mapping[str, Any] | None = None) -> None:
        """Refuse options that were set and would have no effect. `reasons` says why, by dotted name.

        A preset's values go back to the defaults instead, and so do the values in `harmless`.
        """
        for key, reason in reasons.items():
            if (value := self.config[key]) != self._defaults[key]:
                preset = self.parser.parse_args(self._preset_options(self.config.preset))
                allowed = (preset[key], (harmless or {}).get(key, self._defaults[key]))
                require(
                    value in allowed or MIXED_TRIALS in os.environ,
                    f"--{key} would have no effect, as {reason}. Leave it out.",
                )
                self._ignored.add(key)

    def trainer_options(self, fit: str | None = None) -> dict[str, Any]:
        """The Trainer's arguments, with the user's callbacks and loggers built afresh.

        A logger that writes to a named folder gets one of its own for `fit`.
        """
        config = self.config.clone()
        for logger in as_list(config.trainer.logger) if fit else ():
            if isinstance(logger, Namespace) and {"name", "version"} <= vars(logger.init_args).keys():
                logger.init_args.name = "/".join(filter(None, [logger.init_args.name, fit]))
        options = dict(vars(self.parser.instantiate(config).trainer))
        for key, value in self._objects.items():  # a Trainer adds to the list that it is given
            options[key.removeprefix("trainer.")] = list(value) if isinstance(value, list) else value
        return options

    def dump(self) -> str:
        """YAML that repeats the run when given to --config."""
        config = self.config.clone()
        config.run_dir, config.data.study = None, str(self.study.resolve())
        config.from_run = config.from_run and str(Path(config.from_run).resolve())
        config.wandb = None  # whoever repeats the run decides for themselves what is sent
        config.pop(TRUST[2:])
        return self.parser.dump(config, skip_unset=False)

    def identity(self) -> dict[str, Any]:
        """Every setting that bears on the result, by its dotted name."""
        settings = dict(_flat(yaml.safe_load(self.dump())))
        settings |= {key: [type(one).__name__ for one in as_list(own)] for key, own in self._objects.items()}
        unset = {key for key in _ONLY_IF_SET if self.config.get(key) == self._defaults.get(key)}
        return {key: value for key, value in settings.items() if key not in _PLACEMENT | unset}

    def _parse(self, values: dict[str, Any]) -> Namespace:
        self._keys = [key for key in self._defaults.keys() if key != "config"]  # noqa: SIM118
        files, classes = (
            ConfigFiles(self._keys, {arg.partition("=")[0] for arg in self._args}),
            ClassOptions(),
        )
        if self.trusts_files or any(_may_name_class(arg) for arg in self._args):
            import_from_working_folder()
        try:
            options, words = [], iter(self._written_out(files))
            for word in words:
                name, equals, text = word.partition("=")
                if name.startswith("--") and class_option(name[2:]):
                    classes.set(name[2:], typed_value(text if equals else next(words, "")))
                else:
                    options.append(word)
            for key in [key for key in values if class_option(key)]:
                classes.set(key, values.pop(key))
            named = [
                f"--{key}={one if isinstance(one, str) else json.dumps(one)}"
                for key, one in classes.values().items()
            ]
            config = self.parser.parse_args([*options, *named])
            return self.parser.parse_object(copy.deepcopy(values), config) if values else config
        except (ArgumentError, OmegaConfBaseException, yaml.YAMLError) as error:
            places = [f"{source}: " for key, source in files.sources.items() if _is_about(key, error)]
            raise InputError(f"{''.join(places[:1])}{error}\nSee `{self.parser.prog} --help`.") from None

    def _written_out(self, files: ConfigFiles) -> list[str]:
        """The options, with each file's own. The preset goes first, so that everything else overrides it."""
        groups = {"-c": "", "--config": ""} | {
            f"--{key}": key for key in (*self.task.options().groups, "trainer")
        }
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
        return self._preset_options(named[-1] if named else None) + options

    def _preset_options(self, name: str | None) -> list[str]:
        if name in (None, "null", "default"):
            return []
        presets = _presets(self.task.name)
        require(name in presets, f"There is no preset {name!r}. {suggest(str(name), presets)}")
        path = presets[str(name)]
        base = read_yaml(Path(path)).get("preset")  # a preset may build on another
        return self._preset_options(base) + ConfigFiles(self._keys, ()).options(path)


def _parser(task: Task) -> LightningArgumentParser:
    options = task.options()
    parser = LightningArgumentParser(
        prog=f"dyadscope train-{task.name}",
        description=options.description,
        parser_mode="omegaconf+",
        allow_abbrev=False,
        exit_on_error=False,
        dump_header=[f"dyadscope train-{task.name}"],
    )
    add = parser.add_argument
    add("-c", "--config", action="config", help="A YAML or JSON file of settings.")
    add("--seed_everything", type=bool | int, default=0, help="The seed, or true for a random one.")
    add("--preset", type=str | None, help=f"Settings to start from: {', '.join(_presets(task.name))}.")
    add("--run_dir", type=str | None, help="The run's folder. By default one under runs/, named after it.")
    add("--from_run", type=str | None, help="A finished run to fine-tune. Its people are never tested.")
    add(
        "--checkpoint_every_s",
        type=float,
        default=10.0,
        help="The least time between checkpoints to resume from.",
    )
    add(
        "--wandb",
        type=bool | Literal["offline"] | None,
        nargs="?",
        const=True,
        help="Send curves and aggregate metrics to W&B. Off by default, except under `wandb agent`.",
    )
    add(
        TRUST,
        action="store_true",
        help="Let files name any Python class, read the environment and choose folders.",
    )
    add("--data.study", type=str | None, help="The study's folder. By default $DYADSCOPE_STUDY.")
    add("--data.cache", type=str | None, help="Where to keep what is extracted from videos.")
    options.add_options(parser)
    for key, group in options.groups.items():
        parameters = inspect.signature(group).parameters
        skipped = {name for name, one in parameters.items() if one.kind != one.KEYWORD_ONLY}
        classes = [name for name in parameters if f"{key}.{name}" in CLASS_OPTIONS]
        parser.add_class_arguments(group, key, skip={*skipped, *classes}, instantiate=False)
        for name in classes:
            option = f"{key}.{name}"
            text = f"{CLASS_OPTIONS[option]} Give a class's own arguments as --{option}.NAME=VALUE."
            add(f"--{option}", type=dict | str | None, default=parameters[name].default, help=text)
    # Lightning's own call would also take a value such as `cpu` for the name of a further config file.
    parser.add_class_arguments(Trainer, "trainer", fail_untyped=False, instantiate=False)
    defaults = _TRAINER_DEFAULTS | _processes() | dict(options.trainer_defaults)
    parser.set_defaults({f"trainer.{key}": value for key, value in defaults.items()})
    return parser


def _flat(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each setting by its dotted name, with paths as text and NumPy values as Python's."""
    for key, value in settings.items():
        own = value.items() if isinstance(value, Mapping) and "." not in key else ()
        for name, one in [(f"{key}.{name}", one) for name, one in own] or [(key, value)] * (value != {}):
            yield name, os.fspath(one) if isinstance(one, os.PathLike) else plain(one)


def _holds_objects(value: Any) -> bool:
    return any(not isinstance(one, bool | str | Mapping) for one in as_list(value))


def _may_name_class(arg: str) -> bool:
    return arg.startswith(tuple(f"--{key}" for key in (*CLASS_OPTIONS, *_TRAINER_OBJECTS)))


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
