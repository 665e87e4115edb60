"""A config file as the options that it stands for, less whatever someone else's file must not do.

What the user types is trusted. A file may not load code, read the environment or choose where to write.
"""

import json
import logging
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from dyadscope.errors import InputError, require, suggest
from dyadscope.io.text import parse_yaml, read_json, read_yaml
from experiments.class_options import class_option, names_a_class

log = logging.getLogger("dyadscope")

TRUST = "--trust_files"

_CALLBACKS = ("EarlyStopping", "GradientAccumulationScheduler", "LearningRateMonitor", "DeviceStatsMonitor")
# The options that can name a class, and all that a file may give them.
_HARMLESS = {
    "trainer.accelerator": ("auto", "cpu", "gpu", "cuda", "mps"),
    "trainer.strategy": (
        "auto",
        "ddp",
        "ddp_find_unused_parameters_true",
        "ddp_find_unused_parameters_false",
    ),
    "trainer.logger": ("true", "false"),
    "trainer.profiler": ("simple", "advanced"),
    "trainer.plugins": (),
    "trainer.callbacks": _CALLBACKS,
}
# Where things are written or sent, and a pattern for all that a file may say of it. None bears on the result.
_UNDER_RUNS = r"runs(/\w[\w .-]*)+/?"
_DESTINATIONS = {
    "run_dir": _UNDER_RUNS,
    "data.cache": _UNDER_RUNS,
    "wandb": "(?i:false)|offline",
    "trainer.default_root_dir": "null",
    "trainer.model_registry": "null",
    TRUST[2:]: "false",
}


@dataclass
class ConfigFiles:
    keys: Collection[str]  # every option's dotted name
    typed: Collection[str]  # the options on the command line, without their values
    sources: dict[str, str] = field(default_factory=dict)  # the file that last set each key

    def options(self, given: str, group: str = "") -> list[str]:
        """`given` is a path, or the settings themselves in braces, which is how a sweep hands them on."""
        source = given
        if given.lstrip().startswith("{"):
            document = parse_yaml(given, source := "The settings given to --config")
        elif given.lower().endswith(".json"):  # which, unlike YAML, may be indented with tabs
            document = parse_yaml(json.dumps(read_json(Path(given)), ensure_ascii=False), source)
        else:
            document = read_yaml(Path(given))
        require(isinstance(document, dict), f"{source} holds no settings. Write them as `key: value` lines.")
        settings = list(self._settings({group: document} if group else document, source))
        self.sources |= {key: source for key, _ in settings}
        return [
            f"--{key}={_text(value)}"
            for key, value in settings
            if not (key in _DESTINATIONS and f"--{key}" in self.typed)
            and (TRUST in self.typed or self._admits(key, value, source))
        ]

    def _settings(self, tree: dict[str, Any], source: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
        for name, value in tree.items():
            key, value = prefix + name.strip(), _with_nulls(value)
            if key in self.keys or class_option(key) or re.match(f"({'|'.join(_HARMLESS)})[.+]", key):
                yield key, value
            elif any(known.startswith(f"{key}.") for known in self.keys):
                own = {} if value == "null" else value
                if not isinstance(own, dict):
                    raise InputError(f"{source}: write the settings of {key} as indented `key: value` lines.")
                yield from self._settings(own, source, f"{key}.")
            else:
                names = {*self.keys, *(known.partition(".")[0] for known in self.keys)}
                raise InputError(f"{source}: there is no setting {key!r}. {suggest(key, names)}")

    def _admits(self, key: str, value: Any, source: str) -> bool:
        text, remedy = _text(value), f"If you wrote the file, or have read it and trust it, add {TRUST}."
        if key in _DESTINATIONS:
            if not (admitted := bool(re.fullmatch(f"null|{_DESTINATIONS[key]}", text))):
                log.warning(
                    f"{source}: {key} is left out, since a file may not choose where things are written or "
                    f"sent. Give --{key} yourself."
                )
            return admitted
        if class_option(key):
            require(
                not names_a_class(key, value),
                f"{source}: {key} names a class, which could run code. {remedy}",
            )
        elif key in _HARMLESS or key not in self.keys:
            harmless = _HARMLESS.get(key, ())
            require(
                key in _HARMLESS and all(_name(item) in ("null", *harmless) for item in as_list(value)),
                f"{source}: {key} could run code or write elsewhere. "
                + f"A file may give it {', '.join(harmless)}. " * bool(harmless)
                + remedy,
            )
            text = _text([item.get("init_args", "") for item in as_list(value) if isinstance(item, dict)])
        # A backslash could spell either of the others as an escape.
        risky = r"class_path|\$\{|\\" if key not in ("data.study", "from_run") else r"\$\{|[\"\n]"
        require(
            re.fullmatch(r"\$\{[\w.]+\}", text) or not re.search(risky, text),
            f"{source}: {key} is {text!r}. Give a value, or another setting as in ${{data.batch_size}}. "
            + remedy,
        )
        return True


def _with_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    return list(map(_with_nulls, value)) if isinstance(value, list) else value or "null"


def as_list(value: Any) -> list[Any]:
    """Of an option that takes none, one or several."""
    return [] if value is None else value if isinstance(value, list) else [value]


def _name(item: Any) -> str:
    """A word as it stands, or the short name of one of Lightning's callbacks."""
    if isinstance(item, dict) and item.keys() <= {"class_path", "init_args"}:
        item = item.get("class_path")
    name = str(item).removeprefix("lightning.pytorch.callbacks.")
    return name.lower() if name.lower() in ("true", "false") else name


class _Unquoted(yaml.SafeDumper):
    """Leaves `3` and `true` bare, for the option's own type to read."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return yaml.dump(
        value, None, _Unquoted, default_flow_style=True, allow_unicode=True, width=math.inf
    ).strip()
