"""Options that name a user's class and its own arguments, as in `--model.backbone.width=8`."""

import os
import sys
from typing import Any

from omegaconf import OmegaConf

from dyadscope.errors import require
from lightning_modules.networks.classes import UNNAMED, storable

CLASS_OPTIONS = {
    "model.backbone": "Your own network, as my_package.MyClass: an nn.Module built with `channels`, whose "
    "forward(x, mask) maps (batch, steps, channels) to (batch, steps, any width).",
    "model.optimizer": "adamw, sgd, muon (for behaviour), or a class such as torch.optim.RMSprop.",
    "model.scheduler": "A learning-rate scheduler, such as torch.optim.lr_scheduler.StepLR.",
}


def class_option(key: str) -> str | None:
    """The option that `key` sets, or is an argument of."""
    return next((option for option in CLASS_OPTIONS if f"{key}.".startswith(f"{option}.")), None)


def names_a_class(key: str, value: Any) -> bool:
    if isinstance(value, dict):
        return "class_path" in value
    return key.endswith(".class_path") or (key in CLASS_OPTIONS and "." in str(value))


def typed_value(text: str) -> Any:
    """A number, switch, list or mapping where the text is one."""
    return OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"]))["value"]  # type: ignore[call-overload, index]


def import_from_working_folder() -> None:
    """Let a class be found beside the user's files, as in a script. Installed packages come first."""
    if (folder := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.append(folder)


class ClassOptions:
    """Gathers each class and its arguments, in the order in which they are given."""

    def __init__(self) -> None:
        self._classes: dict[str, str | None] = {}
        self._arguments: dict[str, dict[str, Any]] = {}

    def set(self, key: str, value: Any) -> None:
        option = class_option(key)
        assert option
        name = key.removeprefix(option).lstrip(".")
        if name in ("", "class_path", "init_args"):
            value = storable(value)
            require(
                value != UNNAMED, f"A run stores {option} by its import path. Give it a module's own class."
            )
        if isinstance(value, dict) and name in ("", "init_args"):
            for part, own in sorted(value.items(), key=lambda item: item[0] != "class_path"):
                self.set(f"{key}.{part}", own)
        elif name in ("", "class_path"):
            if self._classes.get(option) not in (None, value) and "." in str(self._classes[option]):
                self._arguments.pop(option, None)  # they were another class's
            self._classes[option] = value
        else:
            self._arguments.setdefault(option, {})[name.removeprefix("init_args.")] = value

    def values(self) -> dict[str, Any]:
        """By option: one of our own words, None, or a class with its arguments."""
        for option, arguments in self._arguments.items():
            require(
                "." in str(self._classes.get(option)),
                f"--{option}.{next(iter(arguments))} is an argument of your own class, so it would have no "
                f"effect. Name the class with --{option}=my_package.MyClass.",
            )
        return {
            option: {"class_path": name, "init_args": self._arguments.get(option, {})}
            if "." in str(name)
            else name
            for option, name in self._classes.items()
        }
