"""A sweep file, in W&B's format."""

import itertools
import json
import logging
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dyadscope.errors import InputError, Problems, require, suggest
from dyadscope.io.text import read_yaml
from experiments.sweeps.parameters import MOST_TRIALS, Choice, Parameter, parse_parameter
from experiments.task import task_named, tasks

log = logging.getLogger("dyadscope")

_METHODS = ("grid", "random", "bayes")
_KEYS = ("method", "metric", "parameters", "command", "run_cap", "early_terminate")
_FOR_WANDB = ("program", "name", "description", "project", "entity")
# What `wandb agent` does with these forms. Here, each passes on all of a trial's values.
_LOSSY = {
    "${args_no_boolean_flags}": "leaves out a parameter that is false, which then keeps its default",
    "${args_no_hyphens}": "writes options that dyadscope refuses",
}
_AS_OPTIONS = ("${args}", "${args_no_equals}", *_LOSSY)
_MACROS = (*_AS_OPTIONS, "${args_json}", "${args_json_file}")


@dataclass(frozen=True)
class Sweep:
    task: str
    method: str
    metric: str
    parameters: dict[str, Parameter]
    command: list[str | None]  # each option after `train-<task>`, as a --config. None is the trial's own.
    run_cap: int | None

    @classmethod
    def named(cls, name: str) -> Self:
        """Read a sweep from a file's path, or the name of a shipped file."""
        shipped = {path.stem: path for path in Path(__file__).parent.glob("*.yaml")}
        return cls.read(shipped.get(name, Path(name)))

    @classmethod
    def read(cls, path: Path) -> Self:
        # As JSON's values, which is how W&B and the sweep's folder hold them. A date or .inf becomes text.
        text = json.dumps(read_yaml(path, typed=True), default=str, skipkeys=True)
        try:
            return cls._of(json.loads(text, parse_constant=str))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @classmethod
    def _of(cls, document: Any) -> Self:
        require(
            isinstance(document, dict), "expected a W&B sweep, with `method`, `parameters` and `command`."
        )
        for key in document:
            require(
                key in _KEYS + _FOR_WANDB, f"there is no key {key!r}. {suggest(str(key), _KEYS + _FOR_WANDB)}"
            )
        method, cap = document.get("method"), document.get("run_cap")
        require(method in _METHODS, f"`method` is {method!r}. {suggest(str(method), _METHODS)}")
        require(
            cap is None or (re.fullmatch("[0-9]{1,9}", str(cap)) and 0 < int(cap) <= MOST_TRIALS),
            f"`run_cap` takes a whole number from 1 to {MOST_TRIALS:,}.",
        )
        task, command = _command(document.get("command"))

        problems, parameters = Problems(), {}
        for name, spec in _flat(document.get("parameters")).items():
            with problems.collect(f"parameter {name}"):
                parameters[name] = parse_parameter(spec)
                if method == "grid":
                    parameters[name].grid()
        problems.raise_errors()
        metric = _metric(document.get("metric"), task)
        if "early_terminate" in document:
            log.warning("`early_terminate` has no effect: a trial is scored once, when it has finished.")
        return cls(task, method, metric, parameters, command, cap and int(cap))

    @property
    def varied(self) -> list[str]:
        return [
            name
            for name, one in self.parameters.items()
            if not (isinstance(one, Choice) and len(one.values) == 1)
        ]

    def grid(self) -> list[dict[str, Any]]:
        axes = [parameter.grid() for parameter in self.parameters.values()]
        require(
            math.prod(map(len, axes)) <= MOST_TRIALS,
            f"The grid has more than {MOST_TRIALS:,} points. Use `method: random`.",
        )
        return [dict(zip(self.parameters, point, strict=True)) for point in itertools.product(*axes)]

    def arguments(self, values: Mapping[str, Any], options: Sequence[str] = ()) -> list[str]:
        """Build a trial's command line. The file's part goes through --config, to be checked there."""
        return [
            f"train-{self.task}",
            *(f"--config={part or _inline(values)}" for part in self.command),
            *options,
        ]

    def refuse_overrides(self, options: Sequence[str]) -> None:
        for name in (option.removeprefix("--").partition("=")[0] for option in options):
            require(
                _plain(name) not in map(_plain, self.varied),
                f"The sweep varies {name}, so --{name} cannot also be given.",
            )
            require(name != "run_dir", "Each trial has a folder of its own under --out. Remove --run_dir.")


def setting_value(settings: Mapping[str, Any], name: str) -> Any:
    """Look up a parameter in a run's settings, where a class's arguments stand under its option."""
    option, _, argument = _plain(name).rpartition(".")
    if isinstance(own := settings.get(option), dict):
        return own.get("class_path") if argument == "class_path" else own.get("init_args", {}).get(argument)
    return settings.get(name)


def _plain(name: str) -> str:
    return name.replace(".init_args.", ".")


def _command(words: Any) -> tuple[str, list[str | None]]:
    """Parse `command` into the task and its options. The program that the file names is never run."""
    example = "such as [dyadscope, train-tal, --config, '${args_json}']"
    require(isinstance(words, list), f"give `command` as a list, {example}.")
    words = [re.sub(r"\$\{envvar:(\w+)\}", _variable, str(word)) for word in words]
    commands = [f"train-{name}" for name in tasks()]
    starts = [index for index, word in enumerate(words) if word in commands]
    require(starts, f"`command` must call {' or '.join(commands)}, {example}.")
    task, rest = words[starts[0]].removeprefix("train-"), words[starts[0] + 1 :]
    options: list[str | None] = []
    while rest:
        word = rest.pop(0)
        name, equals, value = word.partition("=")
        if not equals and word not in _MACROS:
            value = rest.pop(0) if rest and not rest[0].startswith(("--", *_AS_OPTIONS)) else "true"
        if word in _LOSSY:
            log.warning(f"Under `wandb agent`, {word} {_LOSSY[word]}. Prefer --config ${{args_json}}.")
        if word in _MACROS or value in _MACROS:
            options.append(None)
        else:
            require(name.startswith("-"), f"`command` has {word!r} where an option should stand.")
            options.append(value if name in ("-c", "--config") else _inline({name.lstrip("-"): value}))
    require(None in options, f"`command` must hand the parameters on, {example}.")
    return task, options


def _inline(settings: Mapping[str, Any]) -> str:
    return json.dumps(settings, ensure_ascii=False)


def _variable(macro: re.Match[str]) -> str:
    name = macro[1]
    require(
        name.startswith("DYADSCOPE_"),
        f"`command` reads {name}, but a file may read only DYADSCOPE_ variables. Give that option yourself.",
    )
    require(name in os.environ, f"`command` needs the environment variable {name}. Set it.")
    return os.environ[name]


def _flat(parameters: Any, prefix: str = "") -> dict[str, Any]:
    require(isinstance(parameters, dict) and parameters, "give at least one option under `parameters`.")
    flat: dict[str, Any] = {}
    for name, spec in parameters.items():
        nested = isinstance(spec, dict) and "parameters" in spec
        flat |= _flat(spec["parameters"], f"{prefix}{name}.") if nested else {f"{prefix}{name}": spec}
    return flat


def _metric(metric: Any, task: str) -> str:
    scores = task_named(task).scores
    metric = metric or {"name": scores.METRICS[0]}
    require(isinstance(metric, dict), "give `metric` a `name` and a `goal`.")
    name = str(metric.get("name"))
    require(
        goal := scores.goal(name),
        f"the metric {name!r} is not a validation score, and test people choose nothing. "
        f"Choose from: {', '.join(scores.METRICS)}.",
    )
    require(metric.get("goal", goal) == goal, f"the goal of {name} is to {goal} it. Write `goal: {goal}`.")
    return name
